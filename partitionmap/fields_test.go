package partitionmap

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
)

// These tests find the fields of commands and results by reflection, so a new
// field fails them until it is encoded, or is listed here with a reason.

// notEncoded says why a field, with all that is in it, is left out of the encoding.
var notEncoded = map[string]string{
	"Batch.DryRun":         "a dry run never enters the log",
	"BatchResult.Diff":     "only a dry run has one",
	"BatchResult.Warnings": "only a dry run has them",
	"BatchResult.Revision": "it is the Result's",
	"Lease.Level":          "the node that answers adds it",
	"Record.Address":       "it is looked up when a key is located",
	"Server.Standbys":      "only a read counts them",
	"Problem.Title":        "it follows from the code",
	"Problem.Status":       "it follows from the code",
	"Problem.Line":         "only parsing sets it",
	"Undone.Revision":      "it is the Result's",
	"Undone.Diff":          "only a dry run has one",
	"Undone.Servers":       "only a dry run has them",
	"Undone.Map":           "only a dry run has one",
}

// onlyValues is for the fields that cannot hold just any value of their type.
var onlyValues = map[string][]any{
	"Batch.Atomic":  {false}, // true is the same as leaving it out
	"Handoff.Phase": {api.Preparing, api.Releasing},
	"Upgrade.To":    {level.Newest},
}

func TestEveryFieldOfACommandSurvivesEncoding(t *testing.T) {
	wantEveryFieldKept(t, reflect.TypeFor[Command](), func(header any) (any, error) {
		command := header.(Command)
		command.Operation = Tick{}
		return DecodeCommand(command.Encode())
	})
	for _, k := range kinds[1:] {
		wantEveryFieldKept(t, reflect.TypeOf(k.zero), func(op any) (any, error) {
			decoded, err := DecodeCommand(Command{Operation: op.(Operation)}.Encode())
			return decoded.Operation, err
		})
	}
}

func TestEveryFieldOfAResultSurvivesEncoding(t *testing.T) {
	wantEveryFieldKept(t, reflect.TypeFor[Result](), func(result any) (any, error) { return DecodeResult(result.(Result).Encode()) })
}

// wantEveryFieldKept sets each field alone, which shows one that is encoded only
// beside another, and then all together, which shows two that are mixed up.
func wantEveryFieldKept(t *testing.T, root reflect.Type, roundTrip func(any) (any, error)) {
	check := func(how string, sent reflect.Value, leaves ...leaf) {
		decoded, err := roundTrip(sent.Interface())
		if err != nil {
			t.Errorf("%s with %v: %v", root.Name(), leaves, err)
			return
		}
		received := reflect.New(root).Elem()
		received.Set(reflect.ValueOf(decoded))
		for _, l := range leaves {
			if got, want := l.read(received), l.read(sent); got != want {
				t.Errorf("%s%v, set %s, was %s and came back as %s; encode it, or list it in notEncoded", root.Name(), l, how, want, got)
			}
		}
	}
	leaves, full := leavesOf(root, nil, ""), reflect.New(root).Elem()
	for i, l := range leaves {
		for _, value := range l.samples(t, i+1) {
			alone := reflect.New(root).Elem()
			l.reach(alone).Set(value)
			l.reach(full).Set(value)
			check("alone", alone, l)
		}
	}
	check("with all others", full, leaves...)
}

// leaf is a field that has no fields of its own.
type leaf struct {
	path []string // of field names; pointers and the first elements of slices are passed through
	name string   // as Type.Field
	kind reflect.Type
}

func (l leaf) String() string { return "." + strings.Join(l.path, ".") }

func leavesOf(kind reflect.Type, path []string, name string) (leaves []leaf) {
	switch {
	case notEncoded[name] != "", kind == reflect.TypeFor[Operation]():
		return nil
	case kind.Kind() == reflect.Pointer, kind.Kind() == reflect.Slice:
		return leavesOf(kind.Elem(), path, name)
	case isOptional(kind):
		value, _ := kind.FieldByName("Value")
		return leavesOf(value.Type, slices.Concat(path, []string{value.Name}), name)
	case kind.Kind() != reflect.Struct, kind == reflect.TypeFor[time.Time]():
		return []leaf{{path, name, kind}}
	}
	for field := range kind.Fields() {
		if field.IsExported() || field.Anonymous {
			leaves = append(leaves, leavesOf(field.Type, slices.Concat(path, []string{field.Name}), kind.Name()+"."+field.Name)...)
		}
	}
	return leaves
}

func isOptional(kind reflect.Type) bool { return strings.HasPrefix(kind.Name(), "Optional[") }

// reach returns the leaf's place in a value, and makes all that is needed to hold it.
func (l leaf) reach(v reflect.Value) reflect.Value {
	for rest := l.path; ; {
		switch {
		case v.Kind() == reflect.Pointer:
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		case v.Kind() == reflect.Slice:
			if v.Len() == 0 {
				v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			}
			v = v.Index(0)
		case len(rest) == 0:
			return v
		default:
			if isOptional(v.Type()) {
				v.FieldByName("Set").SetBool(true)
			} else if record, is := v.Addr().Interface().(*api.Record); is && record.Partition == "" {
				record.Partition = "p7" // one without a name stands for none
			}
			v, rest = v.FieldByName(rest[0]), rest[1:]
		}
	}
}

// read shows the leaf, and tells a zero from one that is not there.
func (l leaf) read(v reflect.Value) string {
	for rest := l.path; ; {
		switch {
		case v.Kind() == reflect.Pointer && !v.IsNil():
			v = v.Elem()
		case v.Kind() == reflect.Slice && v.Len() == 1:
			v = v.Index(0)
		case v.Kind() == reflect.Pointer, v.Kind() == reflect.Slice, isOptional(v.Type()) && !v.FieldByName("Set").Bool():
			return "absent"
		case len(rest) == 0:
			return fmt.Sprint(v)
		default:
			v, rest = v.FieldByName(rest[0]), rest[1:]
		}
	}
}

// samples returns the values to try. The last differs for each seed, where the type allows.
func (l leaf) samples(t *testing.T, seed int) (values []reflect.Value) {
	listed := onlyValues[l.name]
	if listed == nil && l.kind.Kind() == reflect.Bool {
		listed = []any{false, true}
	}
	for _, value := range listed {
		values = append(values, reflect.ValueOf(value))
	}
	if listed == nil {
		values = append(values, sampleOf(t, l.kind, seed))
	}
	return values
}

func sampleOf(t *testing.T, kind reflect.Type, seed int) reflect.Value {
	v := reflect.New(kind).Elem()
	switch {
	case kind == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.UnixMicro(int64(seed)).UTC()))
	case kind.Kind() == reflect.String:
		v.SetString(fmt.Sprint("text", seed))
	case v.CanInt(), v.CanUint(), v.CanFloat():
		v.Set(reflect.ValueOf(seed).Convert(kind))
	case kind.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(kind))
		v.SetMapIndex(sampleOf(t, kind.Key(), seed), sampleOf(t, kind.Elem(), seed+1))
	case kind.Kind() == reflect.Array:
		for i := range v.Len() {
			v.Index(i).Set(sampleOf(t, kind.Elem(), seed+i))
		}
	default:
		t.Fatalf("sampleOf cannot make a %v yet; teach it", kind)
	}
	return v
}
