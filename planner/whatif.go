package planner

import (
	"cmp"

	"github.com/partmap/partmap/api"
)

// imagine makes the what-if come true.
func (f *fleet) imagine() (err error) {
	for _, name := range f.request.Remove {
		if _, err := f.imagineDraining("remove", name); err != nil {
			return err
		}
	}
	for _, added := range f.request.Add {
		s := f.server(added.Name)
		s.Registered, s.Live, s.State = true, nil, cmp.Or(added.State, s.State)
		if added.Zone.Set {
			s.Zone = added.Zone.Value
		}
		if added.Weight.Set {
			s.Weight = added.Weight.Value
		}
		if added.Pool.Set {
			s.Pool = added.Pool.Value
		}
		if added.Capacity.Set {
			s.Capacity = *cmp.Or(added.Capacity.Value, new(int64))
		}
	}
	if f.request.Drain != "" {
		f.drained, err = f.imagineDraining("drain", f.request.Drain)
	}
	return err
}

func (f *fleet) imagineDraining(field, name string) (*server, error) {
	s := f.byName[name]
	if s == nil {
		return nil, api.Errorf(api.UnknownServer, "%s names %s, which is not registered and holds nothing; check its spelling", field, name)
	}
	s.State = api.Draining
	return s, nil
}
