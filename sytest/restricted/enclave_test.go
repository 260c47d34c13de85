package restricted_test

import (
	"crypto/ed25519"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

const externalEnclave = "external_roles = ['enclave']\n"

const approver spec.PersonID = "p_approver"

// approval returns what a domain that the test plays says of a harness.
func approval(signer ed25519.PrivateKey, domain, action string, harness *sdk.Client) (proof spec.ProvenApproval) {
	proof.Transaction = string(spec.MustEncode(spec.Transaction{Domain: domain, Action: action}))
	proof.Receipt.Statement = spec.MustEncode(spec.ApprovalStatement{
		Domain: domain, Transaction: spec.TransactionHash(proof.Transaction), Approver: approver, Beneficiary: harness.Identity().Thumbprint,
	})
	proof.Receipt.Signature = ed25519.Sign(signer, proof.Receipt.Preimage())
	return proof
}

// runEnclave runs one as on another host, with a key of its own.
func runEnclave(t *testing.T, credential spec.WorkloadCredential) {
	t.Helper()
	rig.MustRunRole(t, "enclave", "--credential", writeFile(t, "credential.json", spec.MustEncode(credential)), "--key-file", filepath.Join(t.TempDir(), "key"))
}

// The test is the enclave here, so that it can look at the log at the moment that it gets a job.
func TestAJobComesOnlyAfterItsAuditIntent(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		s := rig.MustStart(t, rig.Options{Database: db, Config: externalEnclave})
		admin, bob := s.MustAdmin(t), deviceOf(t, s.MustClient(t, "bob"))
		room := createRoom(t, spec.FromJoin, bob.Client)
		enclave, _ := rig.MustWorkload(t, admin, spec.RoleEnclave, sdk.Options{})
		call := &spec.WithBody[spec.EnclaveCall]{Body: spec.EnclaveCall{WrappingKey: make([]byte, spec.WrappingKeyBytes), Wait: true}}
		request, _ := bob.request(room, "")
		outcome := make(chan error, 1)
		go func() {
			_, err := bob.submitRequest(room, request)
			outcome <- err
		}()
		var job *spec.EnclaveJob
		rig.Eventually(t, "there is a job", func() bool {
			job = rig.MustCall(t, enclave, spec.AskEnclaveWork, call).Job
			return job != nil
		})
		var record []byte
		require.NoError(t, s.MustOpenDatabase(t).QueryRowContext(t.Context(), `SELECT record FROM log WHERE position = $1`, job.Position).Scan(&record))
		if !strings.Contains(string(record), job.Digest().String()) || !strings.Contains(string(record), string(bob.Identity().Harness)) {
			t.Errorf("at the job's position, the database has %s", record)
		}

		call.Body.Wait, call.Body.Answer = false, &spec.EnclaveAnswer{Position: job.Position, Refusal: "as the test wishes"}
		rig.MustCall(t, enclave, spec.AskEnclaveWork, call)
		if err := <-outcome; err == nil {
			t.Error("the device got an answer, though the enclave gave no key")
		}
	})
}

// The test is the core here, with keys of its own, and the enclave is the real one.
func TestTheEnclaveChecksEachJob(t *testing.T) {
	t.Parallel()
	jobs, answers := make(chan *spec.EnclaveJob), make(chan spec.EnclaveAnswer)
	core := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var call spec.EnclaveCall
		var work spec.EnclaveWork
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.URL.Path == spec.RestrictedScans.Claim.Path:
			<-r.Context().Done()
		case spec.Decode(body, &call) == nil && call.Wait:
			if call.Answer != nil {
				answers <- *call.Answer
			}
			select {
			case work.Job = <-jobs:
			case <-r.Context().Done():
			}
		}
		_, _ = w.Write(spec.MustEncode(work))
	}))
	t.Cleanup(core.Close)
	auditKey, auditPublic := rig.NewSigningKey()
	approvalKey, approvalPublic := rig.NewSigningKey()
	credential := spec.WorkloadCredential{
		Role: spec.RoleEnclave, URL: core.URL, Origin: core.URL, Domain: "core.test", PrivateKey: []byte(strings.Repeat("k", 32)),
		Keys: spec.Keyring{{Purpose: spec.AuditKey, Key: auditPublic}, {Purpose: spec.ApprovalKey, Key: approvalPublic}},
	}
	runEnclave(t, credential)

	room := spec.NewRoomID("core.test", spec.Restricted)
	do := func(signer ed25519.PrivateKey, order spec.EnclaveOrder) spec.EnclaveAnswer {
		order.Room, order.Keys = room, []spec.RoomKey{{ID: spec.RoomKeyID(strings.Repeat("ab", spec.RoomKeyIDBytes)), Epoch: 1}}
		job := &spec.EnclaveJob{Order: spec.MustEncode(order), Position: 1}
		job.Signature = ed25519.Sign(signer, job.Preimage())
		jobs <- job
		return <-answers
	}
	refuse := func(what string, answer spec.EnclaveAnswer, cause string) {
		t.Helper()
		if !strings.Contains(answer.Refusal, cause) || len(answer.Keys)+len(answer.Contents) > 0 {
			t.Errorf("%s: got %+v, want nothing but %q", what, answer, cause)
		}
	}
	harness, err := sdk.OpenWorkload(credential, sdk.Options{}) // Any P-256 key will do.
	require.NoError(t, err)
	approve := func(signer ed25519.PrivateKey, action string) spec.ProvenApproval {
		return approval(signer, "core.test", action, harness)
	}

	ada := device{harness, t, "ada@core.test"}
	request, private := ada.request(room, "")
	release := func(enrolment spec.ProvenApproval, homeKeys ...spec.PublicKey) spec.EnclaveOrder {
		return spec.EnclaveOrder{Device: &spec.DeviceClaim{Member: ada.address, Person: approver, Request: request, Enrolment: enrolment}, HomeKeys: homeKeys}
	}
	genuine := release(approve(approvalKey, "harness.enrol"))
	otherKey, otherPublic := rig.NewSigningKey()
	refuse("a job that the audit key did not sign", do(approvalKey, genuine), "audit key")
	refuse("an approval of something else", do(auditKey, release(approve(approvalKey, "person.invite"))), "not one of harness.enrol")
	refuse("an approval key that came with the job",
		do(auditKey, release(approve(otherKey, "harness.enrol"), spec.PublicKey{Purpose: spec.ApprovalKey, Key: otherPublic})), "approval key")
	keys := unwrap(t, private, room, spec.RoomKeys{Keys: do(auditKey, genuine).Keys})
	if len(keys) != 1 {
		t.Fatal("the genuine job gave no key")
	}

	_, content := ada.seal(room, keys[0], "held")
	moved := content
	moved.Binding[0]++
	export := func(approval spec.ProvenApproval) spec.EnclaveAnswer {
		return do(auditKey, spec.EnclaveOrder{Export: &spec.ExportedPage{Approval: approval, Contents: []spec.Ciphertext{moved, {}, content}}})
	}
	refuse("an export without an approval", export(spec.ProvenApproval{}), "approval key")
	refuse("an export with an enrolment's approval", export(genuine.Device.Enrolment), "not one of legal.export.start")
	if opened := export(approve(approvalKey, "legal.export.start")).Contents; len(opened) != 3 || len(opened[0])+len(opened[1]) > 0 || string(opened[2]) != `{"body":"held"}` {
		t.Errorf("an approved export got %q", opened)
	}
}
