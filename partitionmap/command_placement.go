package partitionmap

import (
	"github.com/partmap/partmap/api"
)

// placement decodes the operations on servers, leases, locks and handoffs.
func (d *decoder) placement(kind uint64) Operation {
	switch kind {
	case kindPutServer:
		op := PutServer{Map: d.string(), Server: d.string()}
		s := &op.Settings
		d.flags(&s.Address.Set, &s.Zone.Set, &s.Weight.Set)
		s.Address.Value, s.Zone.Value, s.Weight.Value, s.State = d.string(), d.string(), d.float(), api.ServerState(d.string())
		return op
	case kindDeleteServer:
		return DeleteServer{Map: d.string(), Server: d.string()}
	case kindGrantLease:
		return GrantLease{Map: d.string(), Server: d.string(), ID: d.string(), Request: api.LeaseRequest{TTL: d.duration()}}
	case kindGrantLock:
		op := GrantLock{Name: d.string(), ID: d.string(), Request: api.LockRequest{Holder: d.string(), TTL: d.duration()}}
		d.flags(&op.Waiting)
		return op
	case kindRenew:
		return Renew{ID: d.string()}
	case kindEndLease:
		return EndLease{ID: d.string()}
	case kindExpire:
		ref := func() LeaseRef { return LeaseRef{d.leaseKey(), d.uint()} }
		return Expire{Map: d.string(), Lapsed: decodeList(d, ref), Silent: decodeList(d, ref)}
	case kindSettle:
		return Settle{}
	case kindStartHandoff:
		mapName, c := d.string(), d.change()
		return StartHandoff{mapName, c.Partition, c.Conditions, api.HandoffRequest{To: d.string(), Timeout: d.duration(), Lock: d.optionalFence(), Reason: d.string()}}
	case kindHandoffReady:
		return HandoffReady{Map: d.string(), Partition: d.string(), ID: d.revision()}
	case kindHandoffReleased:
		return HandoffReleased{Map: d.string(), Partition: d.string(), ID: d.revision()}
	case kindCancelHandoff:
		mapName, c := d.string(), d.change()
		return CancelHandoff{mapName, c.Partition, c.Conditions, api.HandoffCancel{Lock: d.optionalFence(), Reason: d.string()}}
	case kindExpireHandoff:
		return ExpireHandoff{ID: d.revision()}
	case kindRebalance:
		return d.rebalance()
	default:
		d.fail()
		return nil
	}
}

// begin writes an operation's kind and its first fields.
func (e *encoder) begin(kind uint64, fields ...string) {
	e.uint(kind)
	for _, field := range fields {
		e.string(field)
	}
}

func (op PutServer) encode(e *encoder) {
	e.begin(kindPutServer, op.Map, op.Server)
	s := op.Settings
	e.flags(s.Address.Set, s.Zone.Set, s.Weight.Set)
	e.string(s.Address.Value)
	e.string(s.Zone.Value)
	e.float(s.Weight.Value)
	e.string(string(s.State))
}

func (op DeleteServer) encode(e *encoder) { e.begin(kindDeleteServer, op.Map, op.Server) }
func (op Renew) encode(e *encoder)        { e.begin(kindRenew, op.ID) }
func (op EndLease) encode(e *encoder)     { e.begin(kindEndLease, op.ID) }
func (Settle) encode(e *encoder)          { e.begin(kindSettle) }

func (op GrantLease) encode(e *encoder) {
	e.begin(kindGrantLease, op.Map, op.Server, op.ID)
	e.duration(op.Request.TTL)
}

func (op GrantLock) encode(e *encoder) {
	e.begin(kindGrantLock, op.Name, op.ID, op.Request.Holder)
	e.duration(op.Request.TTL)
	e.flags(op.Waiting)
}

func (op Expire) encode(e *encoder) {
	e.begin(kindExpire, op.Map)
	for _, refs := range [][]LeaseRef{op.Lapsed, op.Silent} {
		encodeList(e, refs, func(ref LeaseRef) {
			e.leaseKey(ref.Key)
			e.uint(ref.Renewal)
		})
	}
}

func (op StartHandoff) encode(e *encoder) {
	e.begin(kindStartHandoff, op.Map)
	e.change(&api.Change{Partition: op.Partition, Conditions: op.Conditions})
	e.string(op.Request.To)
	e.duration(op.Request.Timeout)
	e.optionalFence(op.Request.Lock)
	e.string(op.Request.Reason)
}

func (op HandoffReady) encode(e *encoder) {
	e.begin(kindHandoffReady, op.Map, op.Partition)
	e.revision(op.ID)
}

func (op HandoffReleased) encode(e *encoder) {
	e.begin(kindHandoffReleased, op.Map, op.Partition)
	e.revision(op.ID)
}

func (op CancelHandoff) encode(e *encoder) {
	e.begin(kindCancelHandoff, op.Map)
	e.change(&api.Change{Partition: op.Partition, Conditions: op.Conditions})
	e.optionalFence(op.Request.Lock)
	e.string(op.Request.Reason)
}

func (op ExpireHandoff) encode(e *encoder) {
	e.begin(kindExpireHandoff)
	e.revision(op.ID)
}

func (op Rebalance) encode(e *encoder) {
	r := op.Request
	e.begin(kindRebalance, op.Map, r.Reason, r.IfPlan.Value)
	e.flags(r.MaxMoves.Set, r.IfPlan.Set, r.Handoff, op.Refusal != nil)
	e.int(r.MaxMoves.Value)
	e.optionalFence(r.Lock)
	if e.plan(&op.Plan); op.Refusal != nil {
		e.problem(op.Refusal)
	}
}

func (d *decoder) rebalance() Rebalance {
	op, refused := Rebalance{Map: d.string()}, false
	r := &op.Request
	r.Reason, r.IfPlan.Value = d.string(), d.string()
	d.flags(&r.MaxMoves.Set, &r.IfPlan.Set, &r.Handoff, &refused)
	if r.MaxMoves.Value, r.Lock, op.Plan = d.int(), d.optionalFence(), d.plan(); refused {
		op.Refusal = d.problem()
	}
	return op
}

func (e *encoder) fence(f *api.Fence) {
	e.string(f.Name)
	e.revision(f.Token)
}

func (d *decoder) fence() *api.Fence { return &api.Fence{Name: d.string(), Token: d.revision()} }

func (e *encoder) optionalFence(f *api.Fence) {
	if e.flags(f != nil); f != nil {
		e.fence(f)
	}
}

func (d *decoder) optionalFence() *api.Fence {
	var fenced bool
	if d.flags(&fenced); fenced {
		return d.fence()
	}
	return nil
}
