package legal_test

import (
	"archive/zip"
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

// forgery is a copy of an export in the hands of someone who has the real export key.
type forgery struct {
	*export
	t        *testing.T
	key      ed25519.PrivateKey
	evidence string // the name of the file that has the target
	target   spec.EventID
}

func exportKey(t *testing.T, s *rig.Server) ed25519.PrivateKey {
	text, err := os.ReadFile(filepath.Join(s.DataDir, "keys", "domain.key"))
	require.NoError(t, err)
	return rig.MustFoundingKey(t, text, spec.ExportKey)
}

type object = map[string]any

func (f *forgery) decode(text []byte) (value object) {
	require.NoError(f.t, json.Unmarshal(text, &value))
	return value
}

func (f *forgery) changeJSON(name string, change func(object)) {
	value := f.decode(f.files[name])
	change(value)
	f.files[name] = spec.MustEncode(value)
}

// changeLines passes the evidence's lines, and the index of the target's.
func (f *forgery) changeLines(change func(lines []object, target int) []object) {
	var lines []object
	for text := range bytes.Lines(f.files[f.evidence]) {
		lines = append(lines, f.decode(text))
	}
	f.files[f.evidence] = nil
	for _, l := range change(lines, slices.IndexFunc(lines, func(l object) bool { return l["event_id"] == string(f.target) })) {
		f.files[f.evidence] = append(append(f.files[f.evidence], spec.MustEncode(l)...), '\n')
	}
}

func (f *forgery) changeEntry(change func(entry, header object)) {
	f.changeLines(func(lines []object, target int) []object {
		change(lines[target], lines[0])
		return lines
	})
}

func (f *forgery) omit(reason string) {
	f.changeEntry(func(entry, _ object) {
		delete(entry, "payload")
		delete(entry, "salt")
		entry["omitted"] = reason
	})
}

// replace changes text in each file of a folder that has it.
func (f *forgery) replace(folder, old, replacement string) {
	names := slices.DeleteFunc(f.names(folder, ""), func(name string) bool { return !bytes.Contains(f.files[name], []byte(old)) })
	require.NotEmpty(f.t, names, "nothing in %q has %q", folder, old)
	for _, name := range names {
		f.files[name] = bytes.ReplaceAll(f.files[name], []byte(old), []byte(replacement))
	}
}

// sign recomputes every hash and signs the manifest again.
func (f *forgery) sign() {
	var sums []byte
	for _, name := range f.names("", "") {
		if name != "SHA256SUMS" && !strings.HasPrefix(name, "manifest.") {
			sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(f.files[name]), name)
		}
	}
	f.files["SHA256SUMS"] = sums
	f.changeJSON("manifest.json", func(manifest object) { manifest["sums_sha256"] = fmt.Sprintf("%x", sha256.Sum256(sums)) })
	f.files["manifest.sig"] = base64.StdEncoding.AppendEncode(nil, ed25519.Sign(f.key, append([]byte("parley/export/v1\n"), f.files["manifest.json"]...)))
}

func (f *forgery) verify(flags ...string) rig.Result {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range f.files {
		w, err := archive.Create(name)
		require.NoError(f.t, err)
		_, _ = w.Write(content)
	}
	path := filepath.Join(f.t.TempDir(), "forged.zip")
	require.NoError(f.t, archive.Close())
	require.NoError(f.t, os.WriteFile(path, packed.Bytes(), 0o600))
	return verify(f.t, path, flags...)
}

var forgeries = []struct {
	name, caught string
	forge        func(*forgery)
}{
	{"a changed payload", "its payload is not the one that was signed", func(f *forgery) {
		f.changeEntry(func(entry, _ object) { entry["payload"] = []byte(`{"body":"pay 900"}`) })
	}},
	{"a changed envelope", "its envelope is not the one in the room's chain", func(f *forgery) {
		f.changeEntry(func(entry, _ object) {
			entry["envelope"] = strings.Replace(entry["envelope"].(string), `"time":1`, `"time":2`, 1)
		})
	}},
	{"a removed event", "is missing or out of order", func(f *forgery) {
		f.changeLines(func(lines []object, i int) []object { return slices.Delete(lines, i, i+1) })
	}},
	{"an event reduced to a false hash", "room's chain", func(f *forgery) {
		f.changeLines(func(lines []object, i int) []object {
			lines[i] = object{"seq": lines[i]["seq"], "envelope_hash": spec.Hash{1}, "omitted": "not_visible"}
			return lines
		})
	}},
	{"an event reduced to its true hash", "audit log recorded", func(f *forgery) {
		f.changeLines(func(lines []object, i int) []object {
			lines[i] = object{"seq": lines[i]["seq"], "envelope_hash": spec.EnvelopeHash([]byte(lines[i]["envelope"].(string))), "omitted": "not_visible"}
			return lines
		})
	}},
	{"reordered events", "is missing or out of order", func(f *forgery) {
		f.changeLines(func(lines []object, i int) []object {
			lines[i], lines[i-1] = lines[i-1], lines[i]
			return lines
		})
	}},
	{"reordered and renumbered events", "room's chain", func(f *forgery) {
		f.changeLines(func(lines []object, i int) []object {
			lines[i], lines[i-1], lines[i]["seq"], lines[i-1]["seq"] = lines[i-1], lines[i], lines[i-1]["seq"], lines[i]["seq"]
			return lines
		})
	}},
	{"a cut-off tail", "is cut off", func(f *forgery) { f.changeLines(func(lines []object, i int) []object { return lines[:i] }) }},
	{"a cut-off tail, with the scope to match", "not the list of rooms and ranges", func(f *forgery) {
		f.changeLines(func(lines []object, i int) []object { return lines[:i] })
		f.changeJSON("evidence/scope.json", func(scope object) {
			scope["rooms"].([]any)[0].(object)["stretches"].([]any)[0].(object)["until"] = f.target.Seq() - 1
		})
	}},
	{"a removed document", "is cut off", func(f *forgery) { delete(f.files, f.evidence) }},
	{"a payload falsely called erased", "the audit log has no record of that", func(f *forgery) { f.omit("erased") }},
	{"a payload added to a real tombstone", "no record of the erasure", func(f *forgery) {
		f.omit("erased")
		f.changeEntry(func(_, header object) {
			header["tombstones"] = []any{spec.Tombstone{Position: 1, Seqs: []int64{f.target.Seq()}}}
			for text := range bytes.Lines(f.files["evidence/audit.jsonl"]) {
				if bytes.Contains(text, []byte(spec.PurgeAction)) {
					header["tombstones"] = []any{object{"position": f.decode(text)["position"], "seqs": []int64{f.target.Seq()}}}
				}
			}
		})
	}},
	{"a payload falsely called never received", "audit log recorded", func(f *forgery) { f.omit("not_received") }},
	{"a payload falsely called encrypted", "its room is not", func(f *forgery) { f.changeEntry(func(entry, _ object) { entry["omitted"] = "encrypted" }) }},
	{"words put in someone else's mouth", "audit log recorded", func(f *forgery) { f.replace("", "carol@localhost", "alice@localhost") }},
	{"a changed audit record", "is not in the audit log", func(f *forgery) { f.replace("evidence/audit", `\"allowed\":true`, `\"allowed\": true`) }},
	{"a changed checkpoint", "not signed with the audit key", func(f *forgery) {
		f.replace("evidence/audit", `"checkpoint":"localhost\n`, `"checkpoint":"localhost\n1`)
	}},
	{"a changed line of JSON", ".jsonl does not say what the signed events say", func(f *forgery) { f.replace("jsonl/", "pay 100", "pay 900") }},
	{"a changed page of the reader", ".html does not say what the signed events say", func(f *forgery) { f.replace("reader/", "pay 100", "pay 900") }},
	{"a changed report", "report.csv does not say", func(f *forgery) { f.replace("report.csv", "erased", "absent") }},
	{"a changed attachment", "not the file that its event names", func(f *forgery) { f.replace("files/", "invoice", "receipt") }},
	{"a removed attachment", "is missing", func(f *forgery) { delete(f.files, f.names("files/", "")[0]) }},
	{"an added file", "no evidence accounts for it", func(f *forgery) { f.files["jsonl/extra.jsonl"] = []byte("{}\n") }},
}

func TestVerifyCatchesWhatTheExportKeyCouldSign(t *testing.T) {
	t.Parallel()
	f := startFirm(t, rig.SQLite)
	room := rig.MustCreateRoom(t, "deal", f.bob, f.carol)
	f.delete(f.bob, room, f.say(f.bob, room, "gone before the hold"))
	f.settle()
	f.hold("m", "bob")
	f.attach(f.bob, room, "invoice.txt", []byte("an invoice"))
	f.say(f.bob, room, "how much?")
	target := f.say(f.carol, room, "pay 100")
	f.say(f.bob, room, "agreed")
	// It is about noon in this zone, so that the room is one document.
	real := f.export("m", "jsonl", "--time-zone", noonZone())
	forge := func(t *testing.T) *forgery {
		return &forgery{&export{files: maps.Clone(real.files)}, t, exportKey(t, f.Server), real.names("evidence/", "1.jsonl")[0], target}
	}
	require.Equal(t, 1, real.verified.Omissions)

	honest := forge(t)
	honest.sign()
	rig.MustExit(t, honest.verify("--fingerprint", strings.ToUpper(real.verified.Fingerprint)), 0, real.verified.Fingerprint)
	rig.MustExit(t, honest.verify("--fingerprint", strings.Repeat("0", 40)), 1, "not the one that you gave")
	rig.MustExit(t, honest.verify("--fingerprint", ""), 2, "is empty")
	for _, attempt := range forgeries {
		t.Run(attempt.name, func(t *testing.T) {
			forged := forge(t)
			attempt.forge(forged)
			forged.sign()
			rig.MustExit(t, forged.verify(), 1, attempt.caught)
		})
	}
	for _, name := range real.names("", "") {
		forged := forge(t)
		forged.files[name] = slices.Clone(forged.files[name])
		forged.files[name][len(forged.files[name])/2] ^= 1
		rig.MustExit(t, forged.verify(), 1, strings.Replace(name, "manifest.sig", "manifest.json", 1))
	}

	whole, err := os.ReadFile(real.path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(real.path, whole[:len(whole)/2], 0o600))
	rig.MustExit(t, verify(t, real.path), 1, "not a whole zip")
	for cause, changed := range map[string][]byte{
		`header for "report.csv"`: bytes.Replace(whole, []byte("report.csv"), []byte("REPORT.csv"), 1),
		"header for":              slices.Concat(whole[:len(whole)/2], whole), // unlisted files, before the real ones
	} {
		require.NoError(t, os.WriteFile(real.path, changed, 0o600))
		rig.MustExit(t, verify(t, real.path), 1, cause)
	}
	bomb := forge(t)
	bomb.files[bomb.evidence] = make([]byte, 65<<20)
	bomb.sign()
	rig.MustExit(t, bomb.verify(), 1, "is longer than")
}
