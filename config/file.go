package config

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Entry is one key of a configuration file, with its value as its flag takes it.
type Entry struct {
	Key, Value string
	Line       int
}

// ParseFile reads a YAML file that may have the given keys. An error names its line.
func ParseFile(file io.Reader, keys []string) ([]Entry, error) {
	root, err := readMapping(file)
	if root == nil {
		return nil, err
	}
	var entries []Entry
	for pair := range slices.Chunk(root.Content, 2) {
		entry := Entry{Key: pair[0].Value, Line: pair[0].Line}
		if !slices.Contains(keys, entry.Key) {
			return nil, fmt.Errorf("line %d: unknown key %.100q; the keys are %s", entry.Line, entry.Key, strings.Join(keys, ", "))
		}
		if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Key == entry.Key }); i >= 0 {
			return nil, fmt.Errorf("line %d: %s is on line %d already; keep one of the two", entry.Line, entry.Key, entries[i].Line)
		}
		if entry.Value, err = flagValue(entry.Key, pair[1]); err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// readMapping returns nil for a file that holds only comments.
func readMapping(file io.Reader) (root *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(file); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, fmt.Errorf(`%w; write "key: value" lines, indent with spaces, and put an IPv6 address in quotes`, err)
		}
		switch content := document.Content[0]; {
		case content.Tag == "!!null":
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document begins; remove the ---", document.Line)
		case content.Kind != yaml.MappingNode:
			return nil, fmt.Errorf(`line %d: write "key: value" lines, with a space after the colon`, content.Line)
		default:
			root = content
		}
	}
}

// flagValue turns a list into the form with commas. The founders may also be a mapping of names to addresses.
func flagValue(key string, value *yaml.Node) (string, error) {
	var items []string
	switch {
	case value.Kind == yaml.SequenceNode && (key == "cluster" || key == "join"):
		for _, item := range value.Content {
			text, err := flagValue(key, item)
			if err != nil {
				return "", err
			}
			items = append(items, text)
		}
	case value.Kind == yaml.MappingNode && key == "cluster":
		for pair := range slices.Chunk(value.Content, 2) {
			address, err := scalar(key, pair[1])
			if err != nil {
				return "", err
			}
			items = append(items, pair[0].Value+"="+address)
		}
	default:
		return scalar(key, value)
	}
	return strings.Join(items, ","), nil
}

func scalar(key string, value *yaml.Node) (string, error) {
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	switch {
	case value.Kind != yaml.ScalarNode:
		return "", fmt.Errorf("line %d: %s takes a plain value here; put one that has brackets or a colon in quotes", value.Line, key)
	case value.Tag == "!!null":
		return "", fmt.Errorf("line %d: %s has no value; give one, or remove the line", value.Line, key)
	}
	return value.Value, nil
}
