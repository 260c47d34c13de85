// Package witness is the audit witness: a process, best run by someone else on
// another host, that keeps the log's checkpoints and checks that each extends the
// last. It sees only sizes and hashes.
package witness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"parley/clients/sdk"
	"parley/clients/sdk/role"
	"parley/spec"
)

const (
	stateFile = "witness.json"
	// evidenceFile keeps the two signed checkpoints that cannot both be true.
	evidenceFile = "conflict.txt"
)

// Command returns "parley witness".
func Command() *cobra.Command {
	cmd := &cobra.Command{Use: "witness", Short: "Witness a domain's audit log, and raise an alarm at a gap, a fork or a stall"}
	w := &witness{}
	cmd.Flags().StringVar(&w.dir, "data", "", "keep the witness's key and checkpoint in `DIR`")
	cmd.Flags().DurationVar(&w.stallAfter, "stall-after", 5*time.Minute, "how long the log may go without a newer checkpoint")
	every := cmd.Flags().Duration("every", 30*time.Second, "how often to look")
	once := cmd.Flags().Bool("once", false, "look once, and exit with 1 if anything is wrong")
	_ = cmd.MarkFlagRequired("data") // Fails only for an unknown flag.
	return role.Command(spec.RoleWitness, cmd, func(ctx context.Context, core *sdk.Client, ready func()) error {
		if *every <= 0 {
			return errors.New("--every must be longer than 0")
		}
		if err := w.open(core); err != nil {
			return err
		}
		if *once {
			return w.look(ctx)
		}
		ready()
		for ticks := time.Tick(*every); ctx.Err() == nil; {
			if err := w.look(ctx); err != nil && ctx.Err() == nil {
				slog.Error("the audit log is not witnessed", "alarm", w.Alarm, "error", err)
			}
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
		return nil
	})
}

// state is what the witness keeps on disk.
type state struct {
	spec.Testimony
	SignerKey  string          `json:"signer_key"`
	AdvancedAt time.Time       `json:"advanced_at"`
	Succession spec.Succession `json:"succession,omitempty"`
}

type witness struct {
	state
	dir        string
	stallAfter time.Duration
	core       *sdk.Client
	seen       tlog.Tree
}

func (w *witness) open(core *sdk.Client) error {
	w.core = core
	path := filepath.Join(w.dir, stateFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		w.AdvancedAt = time.Now()
		if w.SignerKey, w.VerifierKey, err = note.GenerateKey(rand.Reader, "witness."+core.Identity().Domain); err != nil {
			return err
		}
		return os.MkdirAll(w.dir, 0o700)
	} else if err != nil {
		return err
	}
	if json.Unmarshal(data, &w.state) != nil { // The error could quote the key.
		return fmt.Errorf("%s is damaged; restore it, since a witness that starts afresh has seen nothing", path)
	}
	if w.Note != "" {
		if w.seen, err = w.treeOf(w.Note); err != nil {
			return fmt.Errorf("%s is of another log: %w", path, err)
		}
	}
	return core.Learn(w.Succession)
}

func (w *witness) treeOf(checkpoint string) (tlog.Tree, error) {
	return spec.OpenCheckpoint(checkpoint, w.core.Identity().Domain, w.core.Identity().Keys)
}

// look takes the next checkpoint, saves what it made of it, and only then testifies.
func (w *witness) look(ctx context.Context) error {
	var problem error
	if w.Alarm == spec.AlarmGap || w.Alarm == spec.AlarmFork { // No later checkpoint can take it back.
		problem = fmt.Errorf("the evidence is in %s", filepath.Join(w.dir, evidenceFile))
	} else if problem = w.advance(ctx); w.Alarm == "" && problem != nil && time.Since(w.AdvancedAt) > w.stallAfter {
		w.Alarm = spec.AlarmStall
	}
	err := maybe.WriteFile(filepath.Join(w.dir, stateFile), spec.MustEncode(w.state), 0o600)
	if err == nil && w.Note != "" {
		_, err = sdk.Call(ctx, w.core, spec.Testify, &spec.WithBody[spec.Testimony]{Body: w.Testimony})
	}
	if w.Alarm != "" {
		return fmt.Errorf("the log has a %s: %w", w.Alarm, problem)
	}
	return errors.Join(problem, err)
}

func (w *witness) advance(ctx context.Context) error {
	latest, err := sdk.Call(ctx, w.core, spec.GetExtension, &spec.WitnessQuery{OldSize: w.seen.N})
	if err != nil {
		return err
	}
	if latest.Note == "" && w.Note == "" { // A new domain has recorded nothing until its owner signs up.
		w.AdvancedAt = time.Now()
		return nil
	}
	tree, err := w.treeOf(latest.Note)
	if err == nil {
		err = w.core.Learn(latest.Succession)
	}
	if err == nil {
		err = w.core.CheckpointInForce(ctx, latest.Note)
	}
	switch w.Succession = w.core.Succession(); {
	case err != nil:
		return err
	case tree.N < w.seen.N:
		return w.accuse(spec.AlarmGap, latest.Note, fmt.Errorf("it had %d entries, and now has only %d", w.seen.N, tree.N))
	case w.seen.N > 0 && tlog.CheckTree(spec.TreeHashes(latest.Consistency), tree.N, tree.Hash, w.seen.N, w.seen.Hash) != nil:
		return w.accuse(spec.AlarmFork, latest.Note, fmt.Errorf("its first %d entries are not those that were witnessed", w.seen.N))
	case tree.N == w.seen.N:
		return fmt.Errorf("it has not grown past entry %d, though this witness's own reports enter it", tree.N)
	}
	cosigned, err := w.cosign(latest.Note)
	if err == nil {
		w.seen, w.Note, w.Alarm, w.AdvancedAt = tree, string(cosigned), "", time.Now()
	}
	return err
}

func (w *witness) cosign(checkpoint string) ([]byte, error) {
	signer, err := note.NewSigner(w.SignerKey)
	if err != nil {
		return nil, err
	}
	opened, _, err := spec.OpenNote(checkpoint, w.core.Identity().Domain, w.core.Identity().Keys)
	if err != nil {
		return nil, err
	}
	return note.Sign(opened, signer)
}

func (w *witness) accuse(alarm spec.Alarm, conflicting string, why error) error {
	w.Alarm = alarm
	return errors.Join(why, maybe.WriteFile(filepath.Join(w.dir, evidenceFile), []byte(w.Note+"\n"+conflicting), 0o600))
}
