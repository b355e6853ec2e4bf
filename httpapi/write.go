package httpapi

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/partmap/partmap/api"
)

func (c *call) putPartition() error {
	change := api.Change{Partition: c.partition}
	body, err := c.body()
	switch {
	case err != nil:
		return err
	case isJSON(body):
		c.check(decode(body, &change.Update, `{"owner":"s4"}`))
	case len(body) == 0:
		c.refuse(`the body is empty; send the owner's name, or {"owner":null} to unassign %s`, c.partition)
	default:
		change.Owner = c.plainOwner(string(bytes.TrimSpace(body)))
	}
	return c.change(change)
}

func (c *call) deletePartition() error {
	return c.change(api.Change{Partition: c.partition, Delete: true})
}

func (c *call) change(change api.Change) error {
	change.Conditions = c.conditions()
	reason := c.reasonParam()
	c.check(change.Check())
	write, err := c.write()
	if err != nil {
		return err
	}
	result, asOf, err := c.catalog.Change(c.r.Context(), write, change, reason)
	c.setRevision(asOf)
	switch {
	case err != nil:
		return err
	case change.Delete:
		return c.send(result.Status, "", nil)
	default:
		return c.sendRecord(result.Status, result.Record)
	}
}

// plainOwner reads an owner that is given outside JSON.
func (c *call) plainOwner(text string) api.Optional[api.Owner] {
	switch text {
	case api.NobodyText:
		return api.Some(api.Nobody)
	case "null": // what jq prints for no owner, and also a valid name
		c.refuse(`null could mean no owner, or a server of that name; write %s for no owner, or name the server in JSON`, api.NobodyText)
	default:
		c.check(api.CheckName("server", text))
	}
	return api.Some(api.Owner(text))
}

func (c *call) conditions() api.Conditions {
	conditions := api.Conditions{IfEpoch: c.revisionParam("if_epoch")}
	if owner, given := c.param("if_owner"); given && owner == "" {
		c.refuse("if_owner is empty; give a server's name, or %s for no owner", api.NobodyText)
	} else if given {
		conditions.IfOwner = c.plainOwner(owner)
	}
	match, hasMatch := c.header("If-Match")
	noneMatch, hasNoneMatch := c.header("If-None-Match")
	switch {
	case hasMatch && hasNoneMatch:
		c.refuse("If-Match and If-None-Match cannot both hold; give one of them")
	case hasNoneMatch && noneMatch != "*":
		c.refuse("If-None-Match is %+.60q; a write takes only *, for a partition that must not exist", noneMatch)
	case hasNoneMatch:
		conditions.IfRevision = api.Some[api.Revision](0)
	case match == "*":
		conditions.IfExists = true
	case hasMatch:
		digits := strings.Trim(match, `"`)
		revision, err := strconv.ParseUint(digits, 10, 53)
		if err != nil || revision == 0 || match != `"`+digits+`"` {
			c.refuse(`If-Match is %+.60q; give * or one record's ETag with its quotes, such as "45"`, match)
		}
		conditions.IfRevision = api.Some(api.Revision(revision))
	}
	return conditions
}

func (c *call) applyChanges() error {
	body, weight, err := c.batchBody()
	if err != nil {
		return err
	}
	result, atomic, err := c.applyBatch(body, weight)
	if err != nil {
		return err
	}
	return c.sendBatchResult(result, atomic)
}

func (c *call) batchBody() (body []byte, weight int64, err error) {
	// Asked before the body is read too, so that nobody sends megabytes in vain.
	if declared := c.r.ContentLength; declared <= api.MaxBodyBytes {
		if err := c.load.batches.check(declared, time.Now()); err != nil {
			return nil, 0, err
		}
	}
	if body, err = c.body(); err != nil {
		return nil, 0, err
	}
	// Text in UTF-16 can have grown past the limit of a body.
	weight = min(weigh(body), api.MaxBodyBytes)
	return body, weight, c.reserve(weight) // which also covers the results, until they are sent
}

func (c *call) applyBatch(body []byte, weight int64) (result *api.BatchResult, atomic bool, err error) {
	entered := time.Now()
	if err := c.load.batches.enter(weight, entered); err != nil {
		return nil, false, err
	}
	defer func() { c.load.batches.leave(weight, entered, time.Now(), c.load.requests.Load()) }()

	var batch api.Batch
	var lines []int // of each change, in text
	if isJSON(body) {
		batch, err = decodeBatch(body)
	} else {
		batch.Changes, lines, err = parseArrows(string(body))
	}
	if err != nil {
		return nil, false, err
	}
	batch.Reason = c.eitherReason(batch.Reason)
	c.check(batch.Check())
	c.checkFence(batch.Lock)
	write, err := c.write()
	if err != nil {
		return nil, false, err
	}
	atomic = batch.IsAtomic() // read now, so that the changes are freed once they are encoded
	result, asOf, err := c.catalog.Apply(c.r.Context(), write, batch)
	c.setRevision(asOf)
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Index.Set && problem.Index.Value < len(lines) {
		problem.Line = lines[problem.Index.Value]
	}
	return result, atomic, err
}

func decodeBatch(body []byte) (api.Batch, error) {
	const example = `{"changes":[{"partition":"p7","owner":"s4"}]}`
	var request struct {
		api.Batch
		Changes boundedList[api.Change] `json:"changes"`
	}
	if err := decode(body, &request, example); err != nil {
		return api.Batch{}, err
	}
	if request.Changes == nil {
		return api.Batch{}, api.Errorf(api.InvalidRequest, `the batch has no "changes"; send one such as %s`, example)
	}
	request.Batch.Changes = request.Changes
	return request.Batch, nil
}

func parseArrows(text string) (changes []api.Change, lines []int, err error) {
	const remedy = "send one move a line, such as p7 -> s4; curl keeps a file's lines with --data-binary, but not with -d"
	// With its line ends gone, a file's first comment would swallow the moves after it.
	if _, comment, _ := strings.Cut(text, "#"); !strings.Contains(text, "\n") && (strings.Contains(comment, "->") || strings.Contains(comment, "→")) {
		problem := api.Errorf(api.InvalidRequest, "the body is one line, with a move inside its comment; %s", remedy)
		problem.Line = 1
		return nil, nil, problem
	}
	err = api.ScanArrows(text, func(line int, change api.Change) error {
		if len(changes) == api.MaxBatch {
			return tooManyItems()
		}
		changes, lines = append(changes, change), append(lines, line)
		return nil
	})
	if problem, ok := errors.AsType[*api.Problem](err); ok && !strings.Contains(text, "\n") && strings.Count(text, "->")+strings.Count(text, "→") > 1 {
		problem.Detail = "line 1 has several arrows; " + remedy
	}
	if err == nil && changes == nil {
		err = api.Errorf(api.InvalidRequest, "the body has no changes; %s", remedy)
	}
	return changes, lines, err
}

func (c *call) sendBatchResult(result *api.BatchResult, atomic bool) error {
	head := strconv.AppendUint(append(make([]byte, 0, 64+min(96*len(result.Results), pieceBytes)), `{"revision":`...), uint64(result.Revision), 10)
	head = strconv.AppendInt(append(head, `,"changed":`...), int64(result.Changed), 10)
	if atomic {
		return c.send(http.StatusOK, jsonType, append(head, "}\n"...))
	}
	list := &listWriter{call: c, buffer: append(head, `,"results":[`...)}
	for _, outcome := range result.Results {
		if err := list.next(); err != nil {
			return err
		}
		list.buffer = strconv.AppendInt(append(list.buffer, `{"status":`...), int64(outcome.Status), 10)
		if outcome.Record != nil {
			list.buffer = outcome.Record.AppendJSON(append(list.buffer, `,"record":`...))
		}
		if outcome.Error != nil {
			encoded, err := encode(outcome.Error)
			if err != nil {
				return err
			}
			list.buffer = append(append(list.buffer, `,"error":`...), encoded...)
		}
		list.buffer = append(list.buffer, '}')
	}
	return list.finish("")
}
