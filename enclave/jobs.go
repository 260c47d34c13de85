package enclave

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"errors"
	"fmt"
	"log/slog"

	"parley/spec"
)

// The actions of the approvals that the enclave asks to see.
const (
	enrolAction  = "harness.enrol"
	exportAction = "legal.export.start"
)

// do logs each job under the position and digest that the audit log has for it.
func (e *enclave) do(job *spec.EnclaveJob) *spec.EnclaveAnswer {
	answer, log := &spec.EnclaveAnswer{Position: job.Position}, slog.With("audit_position", job.Position, "order", job.Digest().String())
	if err := e.carryOut(job, answer, log); err != nil {
		log.Warn("refused a job", "error", err)
		return &spec.EnclaveAnswer{Position: job.Position, Refusal: fmt.Sprintf("%.400s", err)}
	}
	return answer
}

func (e *enclave) carryOut(job *spec.EnclaveJob, answer *spec.EnclaveAnswer, log *slog.Logger) (err error) {
	own := e.core.Identity()
	if !own.Keys.Verify(spec.AuditKey, job.Preimage(), job.Signature) {
		return errors.New("the domain's audit key does not vouch for the job")
	}
	var order spec.EnclaveOrder
	if err := spec.Decode(job.Order, &order); err != nil {
		return err
	}
	switch {
	case order.Device != nil:
		homeKeys := own.Keys
		if order.Device.Member.Home() != own.Domain {
			homeKeys = order.HomeKeys
		}
		thumbprint, err := checkDevice(order.Room, order.Device, homeKeys)
		if err != nil {
			return err
		}
		log.Info("releasing keys to a device", "room", order.Room, "keys", len(order.Keys), "member", order.Device.Member, "thumbprint", thumbprint)
		answer.Keys, err = e.key.wrap(order.Room, order.Keys, order.Device.Request.WrappingKey)
		return err
	case order.Partner != nil:
		to := order.Partner
		log.Info("releasing keys to a partner's enclave", "room", order.Room, "keys", len(order.Keys), "partner", to.Domain, "fingerprint", spec.EnclaveFingerprint(to.WrappingKey))
		answer.Keys, err = e.key.wrap(order.Room, order.Keys, to.WrappingKey)
		return err
	case order.Export != nil:
		statement, err := approved(order.Export.Approval, own.Keys, own.Domain, exportAction)
		if err != nil {
			return err
		}
		// The room is not named, since a custodian may be able to read this log.
		log.Info("opening events for an export", "events", len(order.Export.Contents), "approver", statement.Approver)
		for _, content := range order.Export.Contents {
			plaintext, _ := e.open(order.Room, order.Keys, &content) // The export reports those that are missing.
			answer.Contents = append(answer.Contents, plaintext)
		}
		return nil
	}
	return errors.New("the order is of no known kind")
}

// checkDevice follows a wrapping key back to a passkey: the harness's key
// signed it, and the person approved the enrolment of that key.
func checkDevice(room spec.RoomID, claim *spec.DeviceClaim, homeKeys spec.Keyring) (thumbprint string, err error) {
	request := &claim.Request
	public, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), request.HarnessKey)
	if err != nil || !spec.VerifyP256(request.HarnessKey, request.Preimage(room, claim.Member), request.Signature) {
		return "", errors.New("the harness's key did not sign this wrapping key for this room and member")
	}
	if thumbprint, err = spec.Thumbprint(public); err != nil {
		return "", err
	}
	statement, err := approved(claim.Enrolment, homeKeys, claim.Member.Home(), enrolAction)
	if err == nil && (statement.Beneficiary != thumbprint || statement.Approver != claim.Person) {
		err = errors.New("the person's passkey did not approve this device's key")
	}
	return thumbprint, err
}

func approved(proof spec.ProvenApproval, keys spec.Keyring, domain, action string) (spec.ApprovalStatement, error) {
	statement, err := proof.Receipt.Verify(keys, proof.Transaction)
	if err != nil {
		return statement, err
	}
	var transaction spec.Transaction
	if spec.Decode([]byte(proof.Transaction), &transaction) != nil || transaction.Action != action || statement.Domain != domain {
		return statement, fmt.Errorf("the approval is not one of %s at %s", action, domain)
	}
	return statement, nil
}
