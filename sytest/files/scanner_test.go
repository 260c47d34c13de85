package files_test

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// runScanner runs the role as an operator would on another host.
func (o office) runScanner(t *testing.T) {
	rig.MustRunRole(t, "scanner", "--credential", rig.MustCredential(t, o.alice, spec.RoleScanner))
}

func zipOf(t *testing.T, name string, content io.Reader) string {
	var packed strings.Builder
	archive := zip.NewWriter(&packed)
	member, err := archive.Create(name)
	require.NoError(t, err)
	_, err = io.Copy(member, content)
	require.NoError(t, errors.Join(err, archive.Close()))
	return packed.String()
}

var program = "MZ\x90\x00" + noise(200)

func scansHoldAndSaySo(t *testing.T, o office) {
	mustBeHeld(t, o.bob, o.send(t, "bomb.zip", zipOf(t, "zeros", bytes.NewReader(make([]byte, 80<<20)))), spec.FoundBomb)
	mustBeHeld(t, o.bob, o.send(t, "holiday.jpg", program), spec.FoundDisguise)
	// Its header asks for a dictionary of 4 GiB, which is more than the sandbox has.
	greedy, _ := hex.DecodeString("fd377a585a0000016922de360200210128000000e6a011b3")
	if held := mustBeHeld(t, o.bob, o.send(t, "greedy.xz", string(greedy)+noise(100)), spec.FoundUninspected); runtime.GOOS == "linux" {
		require.Contains(t, held.Scan.Findings[0].Detail, "too much time or memory")
	}

	id := o.send(t, "setup.zip", zipOf(t, "bin/setup", strings.NewReader(program)))
	result := o.CLI(t, "bob", "file", "get", string(id), "--out", filepath.Join(t.TempDir(), "out"))
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, "held (executable)")
	require.Regexp(t, `(?s)Not checked +malware.*setup.zip > bin/setup is a program`, o.MustCLI(t, "bob", "file", "show", string(id)))

	clean := rig.MustAwaitFile(t, o.bob, o.send(t, "notes.zip", zipOf(t, "notes.txt", strings.NewReader("notes"))))
	require.Equal(t, spec.FileReleased, clean.State)
	require.Equal(t, runtime.GOOS == "linux", clean.Scan.Sandbox == "seccomp")
	var statement spec.ScanStatement
	require.NoError(t, json.Unmarshal(mustOpenDSSE(t, clean.Attestation), &statement))
	require.Equal(t, []spec.ScanSubject{{Name: clean.ArtifactID, Digest: map[string]string{"sha256": clean.SHA256}}}, statement.Subject)
}

// publicKey lets the reference implementation of DSSE check an attestation.
type publicKey struct {
	key *ecdsa.PublicKey
	id  string
}

func (p publicKey) KeyID() (string, error)   { return p.id, nil }
func (p publicKey) Public() crypto.PublicKey { return p.key }

func (p publicKey) Verify(_ context.Context, data, signature []byte) error {
	if sum := sha256.Sum256(data); !ecdsa.VerifyASN1(p.key, sum[:], signature) {
		return errors.New("wrong signature")
	}
	return nil
}

func mustOpenDSSE(t *testing.T, attestation *spec.Attestation) []byte {
	var envelope dsse.Envelope
	require.NoError(t, json.Unmarshal(spec.MustEncode(attestation.Envelope), &envelope))
	key, err := x509.ParsePKIXPublicKey(attestation.PublicKey)
	require.NoError(t, err)
	verifier, err := dsse.NewEnvelopeVerifier(publicKey{key.(*ecdsa.PublicKey), envelope.Signatures[0].KeyID})
	require.NoError(t, err)
	_, payload, err := verifier.VerifyAndDecode(t.Context(), &envelope)
	require.NoError(t, err)
	return payload
}

func TestOnlyACurrentAttestationReleases(t *testing.T) {
	t.Parallel()
	o := newOffice(t, rig.Options{Config: noScanner})
	scanner, _ := rig.MustWorkload(t, o.alice, spec.RoleScanner, sdk.Options{})
	another, _ := rig.MustWorkload(t, o.alice, spec.RoleScanner, sdk.Options{})
	file := rig.MustSendFile(t, o.alice, o.room, "setup.exe", program)
	altered := func(alter func(*spec.ScanStatement)) *spec.ScanReport {
		statement := rig.CleanScan(file)
		alter(&statement)
		return rig.MustAttest(t, scanner, file.ArtifactID, statement)
	}
	edited := altered(func(s *spec.ScanStatement) { s.Predicate.Findings = []spec.Finding{{Kind: spec.FoundMalware}} })
	edited.Body.Envelope.Payload = spec.MustEncode(rig.CleanScan(file))

	for cause, report := range map[string]*spec.ScanReport{
		"another file":     altered(func(s *spec.ScanStatement) { s.Subject[0].Digest["sha256"] = manifestOf("").SHA256 }),
		"is dated":         altered(func(s *spec.ScanStatement) { s.Predicate.ScannedAt = time.Now().Add(-24 * time.Hour) }),
		"of the rules":     altered(func(s *spec.ScanStatement) { s.Predicate.Rules = 0 }),
		"not an in-toto":   altered(func(s *spec.ScanStatement) { s.PredicateType = "urn:other" }),
		"not signed":       edited,
		"that hands it in": rig.MustAttest(t, another, file.ArtifactID, rig.CleanScan(file)),
	} {
		_, err := sdk.Call(t.Context(), scanner, spec.ManagedScans.Report, report)
		require.ErrorContains(t, err, cause)
		mustBeUnavailable(t, o.bob, file.ArtifactID, spec.FileNotReady)
	}
	result := o.CLI(t, "bob", "file", "get", string(file.ArtifactID), "--out", "-", "--timeout", "100ms")
	require.Equal(t, rig.Result{Code: 1, Stderr: result.Stderr}, result)

	// A scanner that lied is revoked, and what it passed is scanned again before anyone else gets it.
	rig.MustCall(t, scanner, spec.ManagedScans.Report, altered(func(*spec.ScanStatement) {}))
	issued, err := ticketFor(t.Context(), o.bob, file.ArtifactID)
	require.NoError(t, err)
	for _, workload := range rig.MustCall(t, o.alice, spec.ListWorkloads, nil).Workloads {
		rig.MustCall(t, o.alice, spec.RevokeWorkload, &spec.ByID{ID: workload.ID})
	}
	_, err = o.bob.Do(t.Context(), "GET", "/v1/downloads/"+issued.Ticket, nil)
	rig.MustBeRefused(t, "a ticket from before the revocation", err, spec.FileNotReady, "scanned again")
	o.runScanner(t)
	mustBeHeld(t, o.bob, file.ArtifactID, spec.FoundExecutable)

	// So it is when the settings change.
	require.NoError(t, os.WriteFile(filepath.Join(o.DataDir, "parley.toml"), []byte("[files]\nallow = ['executable']"), 0o600))
	o.MustRestart(t)
	mustFetch(t, o.bob, file.ArtifactID, program)
}

func TestClamAV(t *testing.T) {
	t.Parallel()
	const marker = "parley test signature 7c1e"
	dir, address := t.TempDir(), rig.FreeAddress()
	host, port, _ := net.SplitHostPort(address)
	config := filepath.Join(dir, "clamd.conf")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "local.ndb"), fmt.Appendf(nil, "Parley.Test:0:*:%x\n", marker), 0o600))
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil,
		"Foreground yes\nDatabaseDirectory %s\nTCPAddr %s\nTCPSocket %s\nStreamMaxLength 1M\nAlertExceedsMax yes\n", dir, host, port), 0o600))
	o := newOffice(t, rig.Options{Config: fmt.Sprintf("[files]\nclamav = %q", address)})

	early := o.send(t, "early.txt", "sent while ClamAV is down")
	rig.Eventually(t, "the scanner has tried", func() bool { return strings.Contains(o.Log(), "reach ClamAV") })
	mustBeUnavailable(t, o.bob, early, spec.FileNotReady)
	blind, _ := rig.MustWorkload(t, o.alice, spec.RoleScanner, sdk.Options{})
	described, err := o.bob.File(t.Context(), early)
	require.NoError(t, err)
	_, err = sdk.Call(t.Context(), blind, spec.ManagedScans.Report, rig.MustAttest(t, blind, early, rig.CleanScan(described.Attachment)))
	rig.MustBeRefused(t, "a scan without ClamAV", err, spec.InvalidRequest, "--clamav")

	rig.MustStartTool(t, "clamd", "--config-file="+config)
	rig.Eventually(t, "ClamAV listens", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && conn.Close() == nil
	})
	o.MustRestart(t) // This spares the wait until the file is offered again.
	clean := rig.MustAwaitFile(t, o.bob, early)
	require.Equal(t, spec.FileReleased, clean.State)
	require.Contains(t, clean.Scan.Checked, "malware")
	require.Contains(t, clean.Scan.ClamAV, "ClamAV")

	for name, content := range map[string]string{"plain.txt": "a " + marker, "packed.zip": zipOf(t, "inner.txt", strings.NewReader(marker))} {
		require.Contains(t, mustBeHeld(t, o.bob, o.send(t, name, content), spec.FoundMalware).Scan.Findings[0].Detail, "Parley.Test")
	}
	require.Contains(t, mustBeHeld(t, o.bob, o.send(t, "large.bin", twoParts), spec.FoundUninspected).Scan.NotChecked, "malware")
}
