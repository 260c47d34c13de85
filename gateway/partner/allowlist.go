package partner

import (
	"context"
	"time"

	"parley/clients/sdk"
	"parley/gateway/fresh"
	"parley/spec"
)

// maxListAge is how long a retired key can still use up its partner's limits. The core refuses it at once.
const maxListAge = time.Minute

// allowlist is a copy of the core's.
type allowlist struct {
	fresh.Copy[spec.Allowlist]
	core *sdk.Client
}

func newAllowlist(core *sdk.Client) *allowlist {
	a := &allowlist{core: core}
	a.Fetch = func(ctx context.Context, _ spec.Allowlist) (spec.Allowlist, error) {
		return sdk.Call(ctx, core, spec.GetAllowlist, nil)
	}
	return a
}

func (a *allowlist) verify(ctx context.Context, head spec.PartnerHead) error {
	refusal, err := a.Admit(ctx, maxListAge, func(list *spec.Allowlist) error {
		if keys := list.Keys[head.From]; keys != nil {
			return head.Verify(keys)
		}
		return spec.Errorf(spec.UnknownPeer, "%s has no link with %s; its administrator must add your peer file", a.core.Identity().Domain, head.From)
	})
	if err != nil {
		return fromCore(err)
	}
	return refusal
}
