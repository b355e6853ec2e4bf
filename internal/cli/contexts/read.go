package contexts

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/partmap/partmap/api"
)

const maxFileBytes = 1 << 20

// Read returns what the file holds. One that does not exist holds nothing.
func Read(path string) (File, error) {
	text, err := readText(path)
	if err != nil {
		return File{}, err
	}
	file, _, err := parse(path, text)
	return file, err
}

func readText(path string) (string, error) {
	// A service often has a home directory that is missing, is /dev/null, or is closed to it.
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrPermission) {
		return "", nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(data) > maxFileBytes {
		return "", fmt.Errorf("%s is larger than %d MiB, so it is no file of contexts", path, maxFileBytes>>20)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), err
}

// parse also returns the YAML document, which is nil if the text has only comments.
func parse(path, text string) (File, *yaml.Node, error) {
	file := File{Path: path}
	document, err := onlyDocument(text)
	if document != nil {
		err = file.read(document.Content[0])
	}
	if err != nil {
		return File{}, nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, document, nil
}

func onlyDocument(text string) (only *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		document := new(yaml.Node)
		switch err := decoder.Decode(document); {
		case errors.Is(err, io.EOF):
			return only, nil
		case err != nil:
			return nil, fmt.Errorf(`%w; write "key: value" lines in UTF-8, indent with spaces, and put an IPv6 address in quotes`, err)
		case isNull(document.Content[0]):
		case only != nil:
			return nil, fmt.Errorf("line %d: a second document begins; remove the ---", document.Line)
		default:
			only = document
		}
	}
}

func (f *File) read(root *yaml.Node) error {
	return eachPair(root, func(key, value *yaml.Node) (err error) {
		switch key.Value {
		case "current":
			f.Current, err = scalar(value)
			return err
		case "contexts":
			return eachPair(value, f.readContext)
		default:
			return fmt.Errorf("line %d: unknown key %.40q; the keys here are current and contexts", key.Line, key.Value)
		}
	})
}

func (f *File) readContext(name, settings *yaml.Node) error {
	if err := api.CheckName("context", name.Value); err != nil {
		return fmt.Errorf("line %d: %s", name.Line, err.Error())
	}
	context := Context{Name: name.Value}
	err := eachPair(settings, func(key, value *yaml.Node) (err error) {
		switch key.Value {
		case "endpoints":
			context.Endpoints, err = endpoints(value)
		case "token-file":
			context.TokenFile, err = f.absolute(value)
		case "ca-file":
			context.CAFile, err = f.absolute(value)
		default:
			err = fmt.Errorf("line %d: unknown key %.40q; a context has endpoints, token-file and ca-file, and no secret", key.Line, key.Value)
		}
		return err
	})
	if err == nil && len(context.Endpoints) == 0 {
		err = fmt.Errorf(`line %d: %s has no endpoints; indent "endpoints: HOST:PORT" below it`, name.Line, name.Value)
	}
	f.Contexts = append(f.Contexts, context)
	return err
}

// endpoints takes a list, or the flag's form with commas.
func endpoints(node *yaml.Node) (all []string, err error) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	for _, item := range items {
		text, err := scalar(cmp.Or(item.Alias, item))
		if err != nil {
			return nil, err
		}
		all = append(all, strings.Fields(strings.ReplaceAll(text, ",", " "))...)
	}
	return all, nil
}

// absolute reads a path, which means the same wherever a command is run.
func (f *File) absolute(node *yaml.Node) (string, error) {
	path, err := scalar(node)
	if rest, atHome := strings.CutPrefix(path, "~/"); atHome {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if path == "" || filepath.IsAbs(path) {
		return path, err
	}
	return filepath.Abs(filepath.Join(filepath.Dir(f.Path), path))
}

// eachPair visits a mapping, which may be left empty, and refuses a key that is repeated.
func eachPair(node *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode && !isNull(node) {
		return fmt.Errorf(`line %d: write "key: value" lines, with a space after the colon`, node.Line)
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], cmp.Or(pair[1].Alias, pair[1])
		if earlier := lines[key.Value]; earlier > 0 {
			return fmt.Errorf("line %d: %s is on line %d already; keep one of the two", key.Line, key.Value, earlier)
		}
		lines[key.Value] = key.Line
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// scalar is a value as it was written, so that 007 stays a name, or "" for null.
func scalar(node *yaml.Node) (string, error) {
	switch {
	case node.Kind != yaml.ScalarNode:
		return "", fmt.Errorf("line %d: a single value belongs here; put it in quotes if it starts with [ or {", node.Line)
	case isNull(node):
		return "", nil
	default:
		return node.Value, nil
	}
}
