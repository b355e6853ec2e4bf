package contexts

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Add puts a new context in the file.
func Add(path string, context Context) error {
	return edit(path, func(file *File, root *yaml.Node) error {
		if slices.Contains(file.Names(), context.Name) {
			return fmt.Errorf(`there is a context %s already; "partmap context remove %[1]s" makes room for another, or edit %s`, context.Name, path)
		}
		file.Contexts = append(file.Contexts, context)
		return valueOf(mapping(valueOf(root, "contexts")), context.Name).Encode(struct {
			Endpoints []string `yaml:"endpoints,flow"`
			TokenFile string   `yaml:"token-file,omitempty"`
			CAFile    string   `yaml:"ca-file,omitempty"`
		}{context.Endpoints, context.TokenFile, context.CAFile})
	})
}

// Use makes a context the current one, or with "" none.
func Use(path, name string) error {
	return edit(path, func(file *File, root *yaml.Node) error {
		if _, err := file.Find(name); err != nil && name != "" {
			return err
		}
		setCurrent(file, root, name)
		return nil
	})
}

// Remove takes a context out of the file. If it was the current one, none is then.
func Remove(path, name string) error {
	return edit(path, func(file *File, root *yaml.Node) error {
		if _, err := file.Find(name); err != nil {
			return err
		}
		at, all := slices.Index(file.Names(), name), valueOf(root, "contexts")
		file.Contexts, all.Content = slices.Delete(file.Contexts, at, at+1), slices.Delete(all.Content, 2*at, 2*at+2)
		if len(all.Content) == 0 {
			all.Kind, all.Tag = yaml.ScalarNode, "!!null" // the library would put a comment between the key and its {}
		}
		if file.Current == name {
			setCurrent(file, root, "")
		}
		return nil
	})
}

func setCurrent(file *File, root *yaml.Node, name string) {
	file.Current = name
	value := valueOf(root, "current")
	value.SetString(name)
	value.Alias = nil
}

// edit changes the file's own YAML, so that its comments and order stay. The
// change makes the same of the File, to which the new text must read back.
func edit(path string, change func(file *File, root *yaml.Node) error) error {
	return rewrite(path, func(old string) (string, error) {
		file, document, err := parse(path, old)
		if err != nil {
			return "", err
		}
		var text strings.Builder
		if document == nil {
			document = &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{}}}
			text.WriteString(strings.TrimLeft(strings.TrimSpace(old)+"\n", "\n"))
		}
		if err := change(&file, mapping(document.Content[0])); err != nil {
			return "", err
		}
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		if err := cmp.Or(encoder.Encode(document), encoder.Close()); err != nil {
			return "", err
		}
		again, _, err := parse(path, text.String())
		if err != nil || again.Current != file.Current || !slices.EqualFunc(again.Contexts, file.Contexts, func(a, b Context) bool { return reflect.DeepEqual(a, b) }) {
			return "", fmt.Errorf("%s would not survive being rewritten, as when an anchor that is in use goes, so it was left alone; make this change by hand", path)
		}
		return text.String(), nil
	})
}

// mapping makes a node, which may have been left empty, a mapping of one key a line.
func mapping(node *yaml.Node) *yaml.Node {
	node.Kind, node.Tag, node.Value, node.Style = yaml.MappingNode, "", "", 0
	return node
}

// valueOf returns a key's value in a mapping, which gets the key if it lacks it.
func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	name, value := new(yaml.Node), new(yaml.Node)
	name.SetString(key)
	mapping.Content = append(mapping.Content, name, value)
	return value
}
