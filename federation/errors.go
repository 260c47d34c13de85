package federation

import (
	"context"
	"errors"
	"log/slog"
	"net/url"

	"parley/federation/peers"
	"parley/spec"
)

// FromPartner makes a partner's refusal fit to show. It must not look like this server's own word on a sign-in.
func FromPartner(peer string, refusal *spec.Error) *spec.Error {
	text := peer + " says: " + peers.Plain(refusal.Message)
	if status := spec.Codes[refusal.Code].Status; status == 0 || status == 401 || refusal.Code == spec.ApprovalPending {
		return &spec.Error{Code: spec.Forbidden, Message: text}
	}
	return &spec.Error{Code: refusal.Code, Message: text}
}

// forPartner makes a fault temporary, so that the partner keeps what it could not deliver.
func forPartner(ctx context.Context, err error) *spec.Error {
	if refusal, ok := errors.AsType[*spec.Error](err); ok || err == nil {
		return refusal
	}
	if ctx.Err() == nil {
		slog.Error("a partner's request failed", "error", err)
	}
	return spec.Errorf(spec.Unavailable, "the server failed; its log has the cause")
}

// fromHost is FromPartner for the refusal of a send, which may name the host's page for a re-proof.
func fromHost(host string, refusal *spec.Error) *spec.Error {
	shown := FromPartner(host, refusal)
	page, err := url.Parse(refusal.ApprovalURL)
	if refusal.Code == spec.ApprovalPending && err == nil && (page.Scheme == "https" || page.Scheme == "http") && page.Host != "" && page.User == nil &&
		spec.CheckLine("", refusal.ApprovalURL, 2000) == nil {
		shown.Code, shown.ApprovalURL, shown.OwnerDomain = spec.ApprovalPending, page.String(), host
	}
	return shown
}
