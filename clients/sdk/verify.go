package sdk

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"parley/spec"
)

func unverified(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrUnverified, fmt.Errorf(format, args...))
}

// RoomReport says how much of a room's chain was verified.
type RoomReport struct {
	Head   spec.RoomHead `json:"head"`   // the last one that the owner signed
	Events int64         `json:"events"` // entries that link up to a signed head
	Hidden int64         `json:"hidden"` // of those, the ones shown only as a hash
	// Signers are the domains whose heads were checked, in turn: a room can have had
	// several owners. The keys of a partner are those that the person's home lists.
	Signers []string `json:"signers"`
	// Stretches are the gapless runs of seq. They start after 1, or are several,
	// for someone who joined late or was away.
	Stretches []Stretch `json:"stretches"`
}

// Stretch is an inclusive range of seq.
type Stretch struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// VerifyRoom checks all of a room's chain that the person may see: that each
// payload and envelope is the one committed to, and that each page continues the
// one before it and ends at a head signed by the room's owner at the time. Only a
// receipt can show that the last head is not the newest.
func (c *Client) VerifyRoom(ctx context.Context, room spec.RoomID) (report RoomReport, err error) {
	for page, err := range Pages(ctx, c, spec.GetChain, spec.ChainQuery{Room: room}, func(query *spec.ChainQuery, page *spec.ChainPage) bool {
		query.From = page.Head.Seq + 1
		return page.More
	}) {
		if err != nil {
			return report, err
		}
		if len(page.Entries) == 0 {
			break
		}
		if err := c.withKeysOf(ctx, page.Head.Domain, func(keys spec.Keyring) error { return page.Verify(keys, room) }); err != nil {
			return report, err
		}
		for _, entry := range slices.Backward(page.Entries) {
			if entry.Envelope == nil || page.Head.Domain != c.identity.Domain {
				continue
			} else if err := c.inForceFor(ctx, page.Signature, entry.Envelope); err != nil {
				return report, err
			}
			break
		}
		if err := report.extend(page); err != nil {
			return report, err
		}
	}
	if report.Events == 0 {
		return report, unverified("the server shows none of the room's chain; only members can see it")
	}
	return report, nil
}

func (r *RoomReport) extend(page *spec.ChainPage) error {
	first := page.Entries[0].Seq
	follows := first == r.Head.Seq+1
	if first <= r.Head.Seq || follows && page.Previous != r.Head.Link {
		return unverified("seq %d does not continue the chain at seq %d", first, r.Head.Seq)
	}
	if !follows || r.Events == 0 {
		r.Stretches = append(r.Stretches, Stretch{First: first})
	}
	if page.Head.Domain != r.Head.Domain {
		r.Signers = append(r.Signers, page.Head.Domain)
	}
	r.Head, r.Stretches[len(r.Stretches)-1].Last = page.Head, page.Head.Seq
	for _, entry := range page.Entries {
		r.Events++
		if entry.Envelope == nil {
			r.Hidden++
		}
	}
	return nil
}

// VerifyAudit recomputes the audit log's Merkle root from every entry, and
// returns the signed checkpoint that it matches. Given a checkpoint from an
// earlier call, it also shows that the log has only grown since.
func (c *Client) VerifyAudit(ctx context.Context, earlier *spec.Checkpoint) (spec.Checkpoint, error) {
	latest, err := Call(ctx, c, spec.GetCheckpoint, nil)
	if err != nil {
		return latest, err
	}
	signed, err := c.openCheckpoint(&latest)
	if err == nil {
		err = c.CheckpointInForce(ctx, latest.Note)
	}
	if err != nil {
		return latest, err
	}
	var before tlog.Tree
	if earlier != nil {
		if before, err = c.openCheckpoint(earlier); err != nil {
			return latest, err
		}
	}
	if before.N > signed.N {
		return latest, unverified("the log had %d entries, and now has only %d", before.N, signed.N)
	}
	var tree frontier
	for entry, err := range c.Audit(ctx, spec.AuditQuery{From: 1, Limit: spec.MaxPageEvents}) {
		if err != nil {
			return latest, err
		}
		if tree.size == signed.N || entry.Position != tree.size+1 {
			break
		}
		tree.add(tlog.RecordHash(spec.AuditLeaf(entry.Position, entry.Record, entry.Envelope)))
		if tree.size == before.N && tree.root() != before.Hash {
			return latest, unverified("the first %d entries are not those of the earlier checkpoint", before.N)
		}
	}
	if tree.size != signed.N {
		return latest, unverified("entry %d of %d is missing", tree.size+1, signed.N)
	}
	if signed.N > 0 && tree.root() != signed.Hash {
		return latest, unverified("the entries do not lead to the signed root")
	}
	return latest, nil
}

// openCheckpoint trusts the pinned audit keys, and not the key that comes with the note.
func (c *Client) openCheckpoint(checkpoint *spec.Checkpoint) (tree tlog.Tree, err error) {
	if tree, err = spec.OpenCheckpoint(checkpoint.Note, c.identity.Domain, c.identity.Keys); err != nil {
		return tree, unverified("%w", err)
	}
	if tree.N != checkpoint.Size {
		return tree, unverified("the checkpoint is not for %d entries of %s", checkpoint.Size, c.identity.Domain)
	}
	return tree, nil
}

// frontier is the right edge of an RFC 6962 tree: one hash for each set bit of
// its size, so that a log of any length is checked in constant memory.
type frontier struct {
	size  int64
	peaks []tlog.Hash
}

func (f *frontier) add(hash tlog.Hash) {
	for carry := f.size; carry&1 == 1; carry >>= 1 {
		last := len(f.peaks) - 1
		hash, f.peaks = tlog.NodeHash(f.peaks[last], hash), f.peaks[:last]
	}
	f.size, f.peaks = f.size+1, append(f.peaks, hash)
}

func (f *frontier) root() tlog.Hash {
	last := len(f.peaks) - 1
	root := f.peaks[last]
	for _, peak := range slices.Backward(f.peaks[:last]) {
		root = tlog.NodeHash(peak, root)
	}
	return root
}
