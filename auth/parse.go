package auth

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// digest is a secret's hash. Secrets are random and long, so a slow hash would add nothing.
type digest = [sha256.Size]byte

type entry struct {
	Token
	hash digest
}

// parse returns a file's tokens, and its YAML for [Create] to extend. Its
// errors never quote a hash or an unknown key, where a secret may have been pasted.
func parse(data []byte) ([]entry, *yaml.Node, error) {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, nil, errEmpty
	} else if err != nil {
		return nil, nil, err
	}
	if second := new(yaml.Node); !errors.Is(decoder.Decode(second), io.EOF) {
		return nil, nil, errors.New(`it has a second YAML document; take out the "---", and keep one list`)
	}
	top, err := fields(document.Content[0], "tokens")
	if err != nil {
		return nil, nil, err
	}
	list := top["tokens"]
	if list == nil || list.Kind != yaml.SequenceNode {
		return nil, nil, errorAt(document.Content[0], `tokens must be a list; write "tokens: []" to let nobody in`)
	}
	entries := make([]entry, 0, len(list.Content))
	names, hashes := map[string]bool{}, map[digest]bool{}
	for _, node := range list.Content {
		entry, err := parseEntry(node)
		switch {
		case err != nil:
			return nil, nil, err
		case names[entry.Name]:
			return nil, nil, errorAt(node, "a token above is named %s too; give each its own name", entry.Name)
		case hashes[entry.hash]:
			return nil, nil, errorAt(node, "a token above has the same sha256; give each its own secret")
		}
		entries, names[entry.Name], hashes[entry.hash] = append(entries, entry), true, true
	}
	return entries, &document, nil
}

var errEmpty = errors.New(`it is empty; add a token with "partmap token create"`)

func parseEntry(node *yaml.Node) (entry, error) {
	values, err := fields(node, "name", "role", "maps", "sha256")
	if err != nil {
		return entry{}, err
	}
	for _, key := range []string{"name", "role", "sha256"} {
		if values[key] == nil || values[key].Kind != yaml.ScalarNode {
			return entry{}, errorAt(node, "this token needs one %s", key)
		}
	}
	e := entry{Token: Token{Name: values["name"].Value, Role: Read}}
	// Checked field by field, so that each fault gets its own line.
	if err := e.check(); err != nil {
		return entry{}, errorAt(values["name"], "%w", err)
	}
	e.Role = Role(values["role"].Value)
	if err := e.check(); err != nil {
		return entry{}, errorAt(values["role"], "%w", err)
	}
	if maps := values["maps"]; maps != nil {
		// An empty list must not turn into "every map".
		if maps.Decode(&e.Maps) != nil || len(e.Maps) == 0 || len(e.Maps) != len(maps.Content) {
			return entry{}, errorAt(maps, "maps must be a list of names, such as [orders]; leave it out to allow every map")
		}
		if err := e.check(); err != nil {
			return entry{}, errorAt(maps, "%w", err)
		}
	}
	hash, err := hex.DecodeString(values["sha256"].Value)
	if err != nil || len(hash) != sha256.Size {
		return entry{}, errorAt(values["sha256"], `sha256 must be the secret's hash, in 64 hex digits, and never the secret; "partmap token create" makes both`)
	}
	if e.hash = digest(hash); e.hash == sha256.Sum256(nil) {
		return entry{}, errorAt(values["sha256"], `this is the hash of an empty secret; "partmap token create" makes a real one`)
	}
	return e, nil
}

// fields returns a mapping's values by key.
func fields(node *yaml.Node, known ...string) (map[string]*yaml.Node, error) {
	if node.Kind != yaml.MappingNode {
		return nil, errorAt(node, "expected the keys %s, each with a colon and its value", strings.Join(known, ", "))
	}
	values := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		switch {
		case !slices.Contains(known, key.Value):
			return nil, errorAt(key, "unknown key; the keys here are %s", strings.Join(known, ", "))
		case values[key.Value] != nil:
			return nil, errorAt(key, `%s appears twice; give it once, and start each token with "- "`, key.Value)
		case value.Kind == yaml.AliasNode:
			value = value.Alias
		}
		values[key.Value] = value
	}
	return values, nil
}

func errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", node.Line, fmt.Errorf(format, args...))
}
