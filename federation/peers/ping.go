package peers

import (
	"context"
	"time"

	"parley/internal/identity"
	"parley/spec"
)

// Test calls a peer, and has it call back. A link that is down is a result, and no error.
func (s *Service) Test(ctx context.Context, caller *identity.Caller, in *spec.OfPeer) (test spec.PeerTest, err error) {
	peer, err := s.findFor(ctx, caller, in)
	if err != nil {
		return test, err
	}
	pong, outbound := s.ping(ctx, peer.Domain, true)
	test = spec.PeerTest{Outbound: outbound, Inbound: pong.CallBack, PartnerClasses: spec.CommonClasses(pong.Classes)}
	test.Inbound.Error = Plain(test.Inbound.Error)
	if outbound.OK { // Its time includes the call back.
		test.Outbound.RoundTripMS = max(0, outbound.RoundTripMS-test.Inbound.RoundTripMS)
	} else {
		test.Inbound.Error = "not tried, since the partner could not be asked"
	}
	return test, nil
}

func (s *Service) ping(ctx context.Context, domain string, callBack bool) (spec.Pong, spec.PeerLeg) {
	timeout := connectTimeout
	if callBack {
		timeout = 2*connectTimeout + connectTimeout/2
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	started := time.Now()
	pong, err := Call(ctx, s, domain, spec.PingPartner, &spec.Ping{CallBack: callBack})
	leg := spec.PeerLeg{OK: err == nil, RoundTripMS: time.Since(started).Milliseconds()}
	if err != nil {
		leg.Error = refusalOf(ctx, err).Message
	}
	return pong, leg
}

func (s *Service) answerPing(ctx context.Context, peer Peer, in *spec.Ping) (spec.Pong, error) {
	pong := spec.Pong{Classes: peer.Classes}
	if in.CallBack {
		_, pong.CallBack = s.ping(ctx, peer.Domain, false)
	}
	return pong, nil
}
