package config

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
)

func parse(file string) string {
	entries, err := ParseFile(strings.NewReader(file), []string{"name", "listen", "cluster", "join"})
	if err != nil {
		return err.Error()
	}
	var text string
	for _, entry := range entries {
		text += fmt.Sprintf("%s=%s ", entry.Key, entry.Value)
	}
	return text
}

func TestAFileMeansTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "name: 007\ncluster: A=a:1,B=b:1\njoin: a:2,b:2\n"
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\uFEFF"+clean)))
	for _, file := range []string{
		clean,
		"\uFEFF" + strings.ReplaceAll(clean, "\n", " \r\n"),
		string(wide),
		"---\n# the node\nname: '007'\ncluster:\n  - A=a:1\n  - B=b:1 # second\njoin: [a:2, \"b:2\"]\n---\n",
		"name: 007\ncluster:\n  A: a:1\n  B: b:1\njoin:\n- a:2\n- b:2",
		"name: 007\ncluster:\n  - A: a:1\n  - B: b:1\njoin: a:2,b:2",
	} {
		if got := parse(file); got != "name=007 cluster=A=a:1,B=b:1 join=a:2,b:2 " {
			t.Errorf("%q gave %s", file, got)
		}
	}
	for _, file := range []string{"", "# nothing yet\n", "---\n"} {
		if got := parse(file); got != "" {
			t.Errorf("%q gave %s", file, got)
		}
	}
}

func TestAMistakeInAFileIsNamedWithItsLine(t *testing.T) {
	for file, want := range map[string]string{
		"name: A\r\n\r\nlisen: x":        `line 3: unknown key "lisen"; the keys are name, listen`,
		"name: A\nname: B":               "line 2: name is on line 1 already",
		"name: A\nlisten:":               "line 2: listen has no value",
		"name: [A, B]":                   "line 1: name takes a plain value",
		"join:\n  - a: 1":                "line 2: join takes a plain value",
		"name=A":                         `line 1: write "key: value" lines`,
		"name: A\n---\nname: B":          "line 2: a second document",
		"join:\n\t- a:1":                 "indent with spaces",
		"listen: [::1]:7400":             "IPv6 address in quotes",
		"cluster: &a\n  - A=a:1\n  - *a": "cluster takes a plain value",
	} {
		if got := parse(file); !strings.Contains(got, want) {
			t.Errorf("%q gave %s, want %s", file, got, want)
		}
	}
}
