package homeserver

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"parley/internal/ledger"
	"parley/internal/store"
)

// watermark is the last entry of the log that this server has seen, kept outside the database. A database
// that lacks it has gone back in time, and would sign seqs again and bring revoked devices back.
type watermark struct {
	file *os.File
	mark [8 + len(ledger.Landmark{}.Digest)]byte
}

// openWatermark refuses a database that has gone back. Each incarnation has a mark of its own.
func openWatermark(ctx context.Context, dataDir string, db *store.DB, domain ledger.Domain) (w *watermark, err error) {
	w = new(watermark)
	if w.file, err = os.OpenFile(filepath.Join(dataDir, "watermark-"+domain.Incarnation), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	if _, err = w.file.ReadAt(w.mark[:], 0); err == nil || errors.Is(err, io.EOF) { // A new one is empty.
		seen := ledger.Landmark{Position: int64(binary.BigEndian.Uint64(w.mark[:]))}
		copy(seen.Digest[:], w.mark[8:])
		err = seen.Find(ctx, db)
	}
	if err != nil {
		return nil, errors.Join(err, w.file.Close())
	}
	return w, nil
}

// raise runs before any receipt leaves. It does not flush, so a power cut may leave the mark a little low, but never too high.
func (w *watermark) raise(to ledger.Landmark) {
	binary.BigEndian.PutUint64(w.mark[:], uint64(to.Position))
	copy(w.mark[8:], to.Digest[:])
	if _, err := w.file.WriteAt(w.mark[:], 0); err != nil {
		slog.Warn("cannot note how far the log has got", "error", err)
	}
}
