package api

import (
	"errors"
	"strings"
)

// NobodyText stands for no owner in arrow text, where an empty one is an error.
const NobodyText = "(nobody)"

// ParseArrows reads one move a line, "p7 → s4" or "p7 -> s4", skipping empty
// lines and # comments. A bad line gives a [Problem] with its Line.
func ParseArrows(text string) ([]Change, error) {
	var changes []Change
	err := ScanArrows(text, func(_ int, change Change) error {
		changes = append(changes, change)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return changes, nil
}

// ScanArrows is [ParseArrows] for a caller that wants each move's line, or to
// stop early: an error from each ends the scan.
func ScanArrows(text string, each func(line int, change Change) error) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		change, err := parseArrow(line)
		if problem, ok := errors.AsType[*Problem](err); ok {
			problem = Errorf(problem.Code, "line %d: %s", number, problem.Detail)
			problem.Line = number
			return problem
		}
		if err := each(number, change); err != nil {
			return err
		}
	}
	return nil
}

func parseArrow(line string) (Change, error) {
	partition, owner, found := strings.Cut(line, "→")
	if !found {
		partition, owner, found = strings.Cut(line, "->")
	}
	if !found {
		return Change{}, Errorf(InvalidRequest, "%+.60q has no arrow; write one move a line, such as p7 -> s4", line)
	}
	partition, owner = strings.TrimSpace(partition), strings.TrimSpace(owner)
	if err := CheckName("partition", partition); err != nil {
		return Change{}, err
	}
	switch owner {
	case NobodyText:
		return Move(partition, string(Nobody)), nil
	case "":
		return Change{}, Errorf(InvalidRequest, "%s has no owner after the arrow; name a server, or write %s to unassign it", partition, NobodyText)
	default:
		return Move(partition, owner), CheckName("server", owner)
	}
}
