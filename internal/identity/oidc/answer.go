package oidc

import (
	"context"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"parley/internal/identity/account"
	"parley/spec"
)

const maxSubjectBytes = 255

func refuse(cause string, args ...any) error {
	return spec.Errorf(spec.Forbidden, "the company sign-in was refused: "+cause, args...)
}

// Verify finishes the flow that [Provider.Visit] started.
func (p *Provider) Verify(ctx context.Context, answer spec.ProviderAnswer) (Voucher, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return Voucher{}, err
	}
	v, _, err := p.visits.Open("company sign-in", answer.Binding, p.ledger.Now())
	if err != nil {
		return Voucher{}, err
	}
	if subtle.ConstantTimeCompare([]byte(answer.State), []byte(v.State)) != 1 {
		return Voucher{}, refuse("its state is not the one that this browser started with")
	}
	if err := p.checkIssuer(provider, answer.Issuer); err != nil {
		return Voucher{}, err
	}
	ctx = gooidc.ClientContext(ctx, p.client)
	token, err := p.oauth(provider).Exchange(ctx, answer.Code, oauth2.VerifierOption(v.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode < http.StatusInternalServerError {
		return Voucher{}, refuse("the provider did not accept the code (%.40q)", refusal.ErrorCode)
	} else if err != nil {
		// The error can quote the provider's answer, and so a credential.
		slog.Warn("the identity provider's token endpoint failed", "issuer", p.config.Issuer)
		return Voucher{}, errProviderDown
	}
	voucher, err := p.identify(ctx, provider, token, v.Nonce)
	voucher.For = []spec.Hash{v.For}
	return voucher, err
}

// checkIssuer is RFC 9207's defence against a mix-up, made before the code goes anywhere.
func (p *Provider) checkIssuer(provider *gooidc.Provider, issuer string) error {
	var metadata struct {
		NamesIssuer bool `json:"authorization_response_iss_parameter_supported"`
	}
	if err := provider.Claims(&metadata); err != nil {
		return err
	}
	if issuer != p.config.Issuer && (issuer != "" || metadata.NamesIssuer) {
		return refuse("the answer is from another issuer")
	}
	return nil
}

type claims struct {
	Party string `json:"azp"`
	Email string `json:"email"`
	// Verified is a string at some providers.
	Verified any    `json:"email_verified"`
	Name     string `json:"name"`
	// DomainVerified is Entra ID's word for Verified: the tenant owns the address's domain.
	DomainVerified any `json:"xms_edov"`
}

func (c claims) verified() bool {
	word := c.Verified
	if word == nil {
		word = c.DomainVerified
	}
	return word == true || word == "true" || word == "1"
}

func (p *Provider) identify(ctx context.Context, provider *gooidc.Provider, token *oauth2.Token, nonce string) (Voucher, error) {
	raw, _ := token.Extra("id_token").(string)
	id, err := provider.Verifier(&gooidc.Config{ClientID: p.config.ClientID, Now: p.ledger.Now}).Verify(ctx, raw)
	if err != nil {
		return Voucher{}, refuse("its ID token is not valid (%.200q)", err)
	}
	var c claims
	switch {
	case id.Nonce != nonce:
		return Voucher{}, refuse("its nonce is not the one that this browser started with")
	case id.Claims(&c) != nil, id.Subject == "", len(id.Subject) > maxSubjectBytes, strings.ContainsFunc(id.Subject, spec.IsControl):
		return Voucher{}, refuse("its ID token is malformed")
	case c.Party != p.config.ClientID && (c.Party != "" || len(id.Audience) > 1):
		return Voucher{}, refuse("its ID token was issued to another client")
	}
	// A provider may put a scope's claims in the ID token, or only serve them at UserInfo.
	if c.Email == "" {
		c = claims{}
		info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
		if err != nil || info.Subject != id.Subject || info.Claims(&c) != nil {
			return Voucher{}, refuse("the provider did not give your e-mail address")
		}
	}
	email, err := account.ParseEmail(c.Email)
	if err != nil || !c.verified() {
		return Voucher{}, refuse("the provider has not verified your e-mail address")
	}
	if spec.CheckName("name", c.Name) != nil {
		c.Name = ""
	}
	return Voucher{Subject: account.Subject{Issuer: p.config.Issuer, ID: id.Subject}, Email: email, Name: c.Name}, nil
}
