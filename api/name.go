package api

import (
	"cmp"
	"strings"
)

// CheckName returns an InvalidRequest problem unless name is a valid name. The
// kind, such as "partition", goes into the message.
func CheckName(kind, name string) error {
	const rule = "a name is 1 to 128 of A-Z a-z 0-9 . _ : @ - and starts with a letter, a digit or _"
	switch {
	case validName(name):
		return nil
	case name == "":
		return Errorf(InvalidRequest, "the %s name is empty; %s", kind, rule)
	case len(name) > MaxNameBytes:
		return Errorf(InvalidRequest, "the %s name is %d bytes long; %s", kind, len(name), rule)
	default:
		return Errorf(InvalidRequest, "%+q is not a valid %s name; %s", name, kind, rule)
	}
}

func validName(name string) bool {
	for i, c := range []byte(name) {
		word := c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		mark := c == '.' || c == ':' || c == '@' || c == '-'
		if !word && (!mark || i == 0) {
			return false
		}
	}
	return name != "" && len(name) <= MaxNameBytes
}

// CompareNames orders names naturally: p2 before p10. Runs of digits compare
// by value; of names that differ only in leading zeros, p01 precedes p1.
func CompareNames(a, b string) int {
	var keyA, keyB [64]byte
	return cmp.Compare(string(AppendSortKey(keyA[:0], a)), string(AppendSortKey(keyB[:0], b)))
}

// AppendSortKey appends bytes whose order is that of [CompareNames]. They end
// with a zero byte, the only one in them, and then the name itself.
func AppendSortKey(key []byte, name string) []byte {
	for rest := name; rest != ""; {
		digits := 0
		for digits < len(rest) && '0' <= rest[digits] && rest[digits] <= '9' {
			digits++
		}
		if digits == 0 {
			key, rest = append(key, rest[0]), rest[1:]
			continue
		}
		// A longer number is a greater one, so its length goes first.
		number := strings.TrimLeft(rest[:digits], "0")
		key = append(append(key, '0', byte(len(number)+1)), number...)
		rest = rest[digits:]
	}
	return append(append(key, 0), name...)
}
