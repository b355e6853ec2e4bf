package partitionmap

import (
	"fmt"

	"github.com/partmap/partmap/api"
)

// Result is what a command did. With a Problem it did nothing, and only
// Revision is set besides.
type Result struct {
	// Revision is the cluster's, just after the command first ran.
	Revision api.Revision
	Problem  *api.Problem

	// Change has the status 200, 201 or 204, and never an Error: a refused
	// Write, with its 404 or 412, is a Problem.
	Change  *api.ChangeResult
	Batch   *api.BatchResult
	Map     *api.Map
	Created bool
	Server  *api.Server
	Lease   *api.Lease
	Lock    *api.LockGrant
	Plan    *api.Plan
	// Replan says that a [Rebalance] did nothing, because the map changed after its plan.
	Replan bool
	// Verification is the ID of the one that a [Verify] began.
	Verification uint64
}

// Encode returns the result as [Store.Apply] gives it.
func (r Result) Encode() []byte {
	e := encoder{bytes: make([]byte, 0, 48)}
	e.flags(r.Problem != nil, r.Change != nil, r.Batch != nil, r.Map != nil, r.Created,
		r.Server != nil, r.Lease != nil, r.Lock != nil, r.Plan != nil, r.Replan, r.Verification != 0)
	e.revision(r.Revision)
	if r.Problem != nil {
		e.problem(r.Problem)
	}
	if r.Change != nil {
		e.changeResult(*r.Change)
	}
	if r.Batch != nil {
		e.int(r.Batch.Changed)
		e.flags(r.Batch.Results != nil)
		e.int(len(r.Batch.Results))
		for _, result := range r.Batch.Results {
			e.makeRoom()
			e.changeResult(result)
		}
	}
	if r.Map != nil {
		e.mapInfo(*r.Map)
	}
	if r.Server != nil {
		e.string(r.Server.Name)
		e.serverRecord(r.Server.ServerRecord)
		e.int(r.Server.Partitions)
	}
	if r.Lease != nil {
		e.string(r.Lease.ID)
		e.duration(r.Lease.TTL)
	}
	if r.Lock != nil {
		e.lock(r.Lock.Lock)
		e.string(r.Lock.Lease)
	}
	if r.Plan != nil {
		e.plan(r.Plan)
	}
	if r.Verification != 0 {
		e.uint(r.Verification)
	}
	return e.bytes
}

// DecodeResult is the inverse of [Result.Encode].
func DecodeResult(data []byte) (r Result, err error) {
	d := newDecoder(data)
	var hasProblem, hasChange, hasBatch, hasMap, hasResults, hasServer, hasLease, hasLock, hasPlan, verifies bool
	d.flags(&hasProblem, &hasChange, &hasBatch, &hasMap, &r.Created, &hasServer, &hasLease, &hasLock, &hasPlan, &r.Replan, &verifies)
	r.Revision = d.revision()
	if hasProblem {
		r.Problem = d.problem()
	}
	if hasChange {
		r.Change = new(d.changeResult())
	}
	if hasBatch {
		r.Batch = &api.BatchResult{Revision: r.Revision, Changed: d.int()}
		d.flags(&hasResults)
		if n := d.count(); hasResults {
			r.Batch.Results = make([]api.ChangeResult, n)
		}
		for i := range r.Batch.Results {
			r.Batch.Results[i] = d.changeResult()
		}
	}
	if hasMap {
		r.Map = new(d.mapInfo())
	}
	if hasServer {
		r.Server = &api.Server{ServerRecord: d.serverRecord(d.string()), Partitions: d.int()}
	}
	if hasLease {
		r.Lease = &api.Lease{ID: d.string(), TTL: d.duration()}
	}
	if hasLock {
		r.Lock = &api.LockGrant{Lock: d.lock(), Lease: d.string()}
	}
	if hasPlan {
		r.Plan = new(d.plan())
	}
	if verifies {
		r.Verification = d.uint()
	}
	if err := d.end(); err != nil {
		return Result{}, fmt.Errorf("decode a result: %w", err)
	}
	return r, nil
}

func (e *encoder) changeResult(r api.ChangeResult) {
	e.int(r.Status)
	e.namedRecord(r.Record)
	e.flags(r.Error != nil)
	if r.Error != nil {
		e.problem(r.Error)
	}
}

func (d *decoder) changeResult() api.ChangeResult {
	r := api.ChangeResult{Status: d.int(), Record: d.namedRecord()}
	var hasError bool
	if d.flags(&hasError); hasError {
		r.Error = d.problem()
	}
	return r
}

// namedRecord writes nil as an empty name.
func (e *encoder) namedRecord(r *api.Record) {
	if r == nil {
		e.string("")
		return
	}
	e.string(r.Partition)
	e.record(r)
}

func (d *decoder) namedRecord() *api.Record {
	if name := d.string(); name != "" {
		return d.record(name)
	}
	return nil
}

// problem writes the fields that applying a command can set.
func (e *encoder) problem(p *api.Problem) {
	e.string(string(p.Code))
	e.string(p.Detail)
	e.flags(p.Index.Set, p.Current.Set)
	e.int(p.Index.Value)
	e.namedRecord(p.Current.Value)
	e.string(p.Holder)
	e.revision(p.Token)
	e.int(p.ConflictCount)
	e.int(len(p.Conflicts))
	for _, conflict := range p.Conflicts {
		e.int(conflict.Index)
		e.string(conflict.Partition)
		e.namedRecord(conflict.Current)
	}
}

func (d *decoder) problem() *api.Problem {
	p := api.Errorf(api.Code(d.string()), "%s", d.string())
	d.flags(&p.Index.Set, &p.Current.Set)
	p.Index.Value, p.Current.Value = d.int(), d.namedRecord()
	p.Holder, p.Token, p.ConflictCount = d.string(), d.revision(), d.int()
	for range d.count() {
		p.Conflicts = append(p.Conflicts, api.FailedCondition{Index: d.int(), Partition: d.string(), Current: d.namedRecord()})
	}
	return p
}

func (e *encoder) mapInfo(m api.Map) {
	e.flags(m.RegisteredOnly, m.FailoverPaused)
	e.string(m.Name)
	e.int(m.Partitions)
	e.string(string(m.Hash))
	e.int(m.Standbys)
	e.string(string(m.Failover))
	e.int(m.Count)
	e.revision(m.Revision)
}

func (d *decoder) mapInfo() (m api.Map) {
	d.flags(&m.RegisteredOnly, &m.FailoverPaused)
	m.Name, m.Partitions, m.Hash = d.string(), d.int(), api.Hash(d.string())
	m.Standbys, m.Failover, m.Count, m.Revision = d.int(), api.Failover(d.string()), d.int(), d.revision()
	return m
}
