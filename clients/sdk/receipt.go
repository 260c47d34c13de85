package sdk

import (
	"context"
	"errors"

	"parley/spec"
)

func (c *Client) accept(ctx context.Context, receipt *spec.Receipt, room spec.RoomID, sent spec.Submission) (spec.Receipt, error) {
	if !c.options.VerifyLater {
		if err := c.VerifyReceipt(ctx, receipt, room, sent); err != nil {
			return spec.Receipt{}, err
		}
	}
	c.noteReceipt(room, receipt)
	return *receipt, nil
}

// signedHead is remembered once it is verified, since a run of receipts shares one.
type signedHead struct {
	head      spec.RoomHead
	signature string
}

// VerifyReceipt checks that a receipt is for exactly this submission, and that a
// pinned key signed it or, if it is [spec.RemoteAccepted], the partner that it names.
func (c *Client) VerifyReceipt(ctx context.Context, receipt *spec.Receipt, room spec.RoomID, sent spec.Submission) error {
	if receipt.State == spec.Forwarding {
		if err := c.withKeysOf(ctx, c.identity.Domain, func(keys spec.Keyring) error { return receipt.Verify(keys, room, sent) }); err != nil {
			return err
		}
		return c.InForce(ctx, spec.ReceiptKey, receipt.Signature, c.serverTime())
	}
	head, err := receipt.Head(room, sent)
	if err != nil {
		return unverified("%w", err)
	}
	if receipt.State != spec.RemoteAccepted && head.Domain != c.identity.Domain {
		return unverified("the receipt says that it is local, but is from %q", head.Domain)
	}
	if last := c.verified.Load(); last != nil && last.head == head && last.signature == string(receipt.Signature) {
		return nil
	}
	err = c.withKeysOf(ctx, head.Domain, func(keys spec.Keyring) error {
		if !keys.Verify(spec.ReceiptKey, head.Preimage(), receipt.Signature) {
			return errors.New("the receipt is not signed by the room's owner")
		}
		return nil
	})
	if err == nil && head.Domain == c.identity.Domain {
		err = c.inForceFor(ctx, receipt.Signature, receipt.Envelope)
	}
	if err == nil {
		c.verified.Store(&signedHead{head, string(receipt.Signature)})
	}
	return err
}

// withKeysOf makes a check with a domain's keys. The home's are those pinned at
// enrolment. A partner's are as the home lists them, and are asked for again
// before the check is held to have failed.
func (c *Client) withKeysOf(ctx context.Context, domain string, check func(spec.Keyring) error) error {
	if domain == c.identity.Domain {
		if err := check(c.identity.Keys); err != nil {
			return unverified("%w, by the keys that were pinned for %s", err, domain)
		}
		return nil
	}
	if known := c.partners.Load(); known != nil && check(keysIn(known, domain)) == nil {
		return nil
	}
	listed, err := Call(ctx, c, spec.ListPartners, nil)
	if err != nil {
		return err
	}
	c.partners.Store(&listed)
	if err := check(keysIn(&listed, domain)); err != nil {
		return unverified("%w, by the keys that %s has for %q", err, c.identity.Domain, domain)
	}
	return nil
}

func keysIn(list *spec.PartnerList, domain string) spec.Keyring {
	for _, partner := range list.Partners {
		if partner.Domain == domain {
			return partner.Keys
		}
	}
	return nil
}
