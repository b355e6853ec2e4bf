package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	// callTimeout is how long a frozen process can hold up its caller.
	callTimeout     = time.Second
	maxRequestBytes = 64 << 10
)

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: http.MaxBytesHandler(handler, maxRequestBytes), ReadHeaderTimeout: callTimeout}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// handle serves a function that takes and returns JSON.
func handle[In, Out any](answer func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if out, err := answer(r.Context(), in); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		} else {
			_ = json.NewEncoder(w).Encode(out) // the caller may have left
		}
	}
}

// call is the other end of handle.
func call[Out, In any](ctx context.Context, address, path string, in In) (out Out, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+path, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return out, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return out, err
	}
	if response.StatusCode != http.StatusOK {
		return out, fmt.Errorf("%s: %s", address, bytes.TrimSpace(body))
	}
	return out, json.Unmarshal(body, &out)
}
