package peers

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"parley/internal/identity/workloads"
	"parley/spec"
)

type handler func(ctx context.Context, peer Peer, body []byte) ([]byte, error)

// Serve has handle answer an operation, for usable peers only. Nothing but its
// shape is checked of in. Call it before the server listens.
func Serve[In, Out any](s *Service, op spec.PartnerOperation[In, Out], handle func(context.Context, Peer, *In) (Out, error)) {
	if !op.Valid() || s.handlers[op.Name] != nil {
		panic("peers: the operation " + op.Name + " is misnamed, or served twice")
	}
	s.handlers[op.Name] = func(ctx context.Context, peer Peer, body []byte) ([]byte, error) {
		var in In
		if err := spec.Decode(body, &in); err != nil {
			return nil, err
		}
		out, err := handle(ctx, peer, &in)
		if err != nil {
			return nil, err
		}
		answer, err := json.Marshal(&out)
		if len(answer) > spec.MaxPartnerBytes {
			return nil, spec.Errorf(spec.TooLarge, "the answer has %d bytes, and the limit is %d", len(answer), spec.MaxPartnerBytes)
		}
		return answer, err
	}
}

// Receive answers a request that a gateway passed on, and takes none of its checks
// on trust. What it returns is an unsigned refusal: whoever can damage a request
// on its way must not get this domain's word that it was refused.
func (s *Service) Receive(w http.ResponseWriter, r *http.Request, _ *workloads.Caller) error {
	ctx := r.Context()
	head, l, body, err := s.authenticate(r)
	if err != nil {
		return s.deny(ctx, "", head, err)
	}
	status := http.StatusOK
	answer, err := s.dispatch(ctx, &l, head, body)
	if err != nil {
		refusal := refusalOf(ctx, s.deny(ctx, head.From, head, err))
		status, answer = refusal.GetStatus(), spec.MustEncode(refusal)
	}
	maps.Copy(w.Header(), head.Answer(s.domain.Name, status, s.ledger.Now()).Sign(answer, s.signersFor(&l)...).Header())
	w.Header().Set(spec.AnswerStatusHeader, strconv.Itoa(status))
	w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
	_, _ = w.Write(answer) //nolint:gosec // It is JSON, and says so.
	return nil
}

// authenticate leaves a body unread if its head admits that it is too large.
func (s *Service) authenticate(r *http.Request) (head spec.PartnerHead, l link, body []byte, err error) {
	if head, err = spec.ParsePartnerHead(r.Header, r.PathValue("operation"), 0); err != nil {
		return head, l, nil, err
	}
	if l, err = s.load(r.Context(), head.From); err != nil {
		return head, l, nil, err
	}
	if err = head.Verify(l.verifying(s.ledger.Now())); err == nil && head.Oversized() == nil {
		body, err = head.ReadBody(r.Body)
	}
	return head, l, body, err
}

func (s *Service) dispatch(ctx context.Context, l *link, head spec.PartnerHead, body []byte) ([]byte, error) {
	peer, now, handle := s.peerOf(l), s.ledger.Now(), s.handlers[head.Operation]
	signedAt := time.UnixMilli(head.TimeMS)
	switch skew, unusable := now.Sub(signedAt).Abs(), peer.Usable(now); {
	case head.To != s.domain.Name:
		return nil, spec.Errorf(spec.BadSignature, "the request is signed for %s, and this is %s", head.To, s.domain.Name)
	case skew > spec.MaxPartnerSkew:
		return nil, spec.Errorf(spec.Replayed, "the request's time is %s from that of %s; check both clocks", skew.Round(time.Second), s.domain.Name)
	case unusable != nil:
		return nil, spec.Errorf(spec.CodeOf(unusable), "at %s, %v", s.domain.Name, unusable)
	case head.Oversized() != nil:
		return nil, head.Oversized()
	case handle == nil:
		return nil, spec.Errorf(spec.UnsupportedVersion, "%s has no operation %s", s.domain.Name, head.Operation)
	}
	if fresh, err := s.tokens.SpendNonce(ctx, signedAt.Unix(), head.From+" "+head.Nonce); err != nil {
		return nil, err
	} else if !fresh {
		return nil, spec.Errorf(spec.Replayed, "%s has had this request before", s.domain.Name)
	}
	return handle(context.WithValue(ctx, requestBytesKey{}, len(body)), peer, body)
}

// refusalOf makes a fault temporary, so that a partner keeps what it could not deliver.
func refusalOf(ctx context.Context, err error) *spec.Error {
	if refusal, ok := errors.AsType[*spec.Error](err); ok {
		return &spec.Error{Code: refusal.Code, Message: Plain(refusal.Message), RetryAfterMS: refusal.RetryAfterMS}
	}
	if ctx.Err() == nil {
		slog.Error("a partner's request failed", "error", err)
	}
	return spec.Errorf(spec.Unavailable, "the partner's server failed; its log has the cause")
}

// Allowlist tells a gateway whose signatures to take. Peers that are not usable are
// on it too, so that they get a signed refusal.
func (s *Service) Allowlist(ctx context.Context, _ *workloads.Caller, _ *spec.Empty) (spec.Allowlist, error) {
	list := spec.Allowlist{Demo: s.domain.Demo, Keys: map[string][][]byte{}}
	links, err := s.loadAll(ctx)
	for _, l := range links {
		list.Keys[l.Card.Domain] = l.verifying(s.ledger.Now())
	}
	return list, err
}
