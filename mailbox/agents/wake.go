package agents

import (
	"cmp"
	"context"
	"slices"
	"time"

	"parley/authority"
	"parley/internal/store"
	"parley/roomserver"
	"parley/roomserver/rules"
	"parley/spec"
)

// depthOf returns how many agents' answers led to an event, and the message that they began with.
func depthOf(event *roomserver.Stored) (depth int64, root spec.EventID) {
	if event.Provenance == nil {
		return 0, event.ID
	}
	return event.Provenance.Depth, cmp.Or(event.Provenance.Root, event.ID)
}

func mentions(event *roomserver.Stored, agent spec.PersonID) bool {
	return event.Type == spec.Message && slices.Contains(event.Mentions, agent) && event.Actor.Agent != agent
}

// judge says whether a mention wakes an agent now. It serves both the supervisor
// that asks for a turn and the owner who asks why there was none.
func (s *Service) judge(ctx context.Context, agent spec.PersonID, room rules.Room, mention *roomserver.Stored, now time.Time) (spec.Grant, authority.Verdict, error) {
	grant, err := s.grants.Held(ctx, agent, room.ID)
	refuse := func(reason spec.Reason) (spec.Grant, authority.Verdict, error) {
		return grant, authority.Verdict{Reason: reason}, err
	}
	switch {
	case err != nil, !mentions(mention, agent):
		return refuse(spec.NotMentioned)
	case mention.Quarantined():
		return refuse(spec.MentionSuspect)
	case mention.Deleted():
		return refuse(spec.MentionDeleted)
	case !room.Writable(now):
		return refuse(spec.RoomClosed)
	}
	if mention.Actor.Kind != spec.ActorExternal { // A member's turn would read what outsiders wrote, and could have tools.
		var published bool
		if published, err = s.grants.Published(ctx, grant.GrantID); published || err != nil {
			return refuse(spec.SenderNotAllowed)
		}
	}
	request := authority.Request{Action: spec.GrantWake, Sender: mention.Actor.Author()}
	request.Depth, _ = depthOf(mention)
	if request.Reserved, err = s.reserved(ctx, grant); err != nil {
		return grant, authority.Verdict{}, err
	}
	verdict, err := s.grants.Judge(ctx, grant, request, now)
	return grant, verdict, err
}

const reservedOfGrant = `
	SELECT CAST(coalesce(sum(allowed_tokens), 0) AS BIGINT), CAST(coalesce(sum(allowed_micros), 0) AS BIGINT)
	FROM turn_accounts WHERE agent = $1 AND running AND grant_id = $2`

// reserved sums the allowances of the turns that are running under a grant.
func (s *Service) reserved(ctx context.Context, grant spec.Grant) (spec.Usage, error) {
	return store.One(ctx, s.db, func(row store.Row) (usage spec.Usage, err error) {
		err = row.Scan(&usage.Tokens, &usage.SpendMicros)
		return usage, err
	}, reservedOfGrant, grant.Holder, grant.GrantID)
}
