package transport

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/proto"
)

func FuzzFrames(f *testing.F) {
	f.Add(append(appendPing(nil, 7), framed(f, message(1, 2, 3, 10), snapshotMessage(1, 2))...))
	f.Add(appendHeader(nil, frameMessage, maxFrameBytes))
	f.Add(appendHeader(nil, framePing, 0))
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		frames := frameReader{source: bytes.NewReader(data)}
		for {
			kind, payload, err := frames.next()
			if held := cap(frames.payload); held > 4*(len(data)+bufferBytes) {
				t.Fatalf("%d bytes of input took %d of memory", len(data), held)
			}
			if err != nil {
				return
			}
			if kind == framePing && len(payload) != pingBytes {
				t.Fatalf("a ping of %d bytes", len(payload))
			}
			if m, err := decodeMessage(kind, payload); err == nil {
				again, err := decodeMessage(frameMessage, framed(t, m)[frameHeaderBytes:])
				if err != nil || !proto.Equal(m, again) {
					t.Fatalf("%v came back as %v, %v", m, again, err)
				}
			}
		}
	})
}

func FuzzHello(f *testing.F) {
	a, b := newNode(f, 1, never), newNode(f, 2, never)
	var valid bytes.Buffer
	must(f, writeHello(&valid, b.hello(1, streamMessages)))
	f.Add(valid.Bytes())
	f.Add(valid.Bytes()[:20])
	f.Add([]byte("\x00\x00\x00\x04null"))
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := readHello(bytes.NewReader(data))
		if err != nil {
			return
		}
		config := a.config
		config.Incarnations = memoryIncarnations{2: "first"}
		transport := New(config) // never run, so it dials nothing
		transport.SetMembership(membershipOf(a, b))
		p, refused := transport.admit(h)
		genuine := h.ClusterID == "ours" && h.To == 1 && (h.ID > 2 || h.ID == 2 && h.Incarnation == "first")
		if (p == nil) == (refused == "") || p != nil && !genuine {
			t.Fatalf("%+v: admitted is %v, refusal %q", h, p != nil, string(refused))
		}
	})
}
