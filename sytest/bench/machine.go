package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

func residentMiB(pid int) (float64, error) { return memoryMiB(pid, "VmRSS") }

func memoryMiB(pid int, field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	kibibytes, err := numberAfter(status, field+":")
	return kibibytes / 1024, err
}

// watchPeak returns a child's most resident memory once it has ended. Its rusage would count its parent's too.
func watchPeak(pid int) (peak float64) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		latest, err := memoryMiB(pid, "VmHWM")
		if err != nil {
			return peak
		}
		peak = latest
	}
}

// numberAfter reads the line that starts with a label.
func numberAfter(text []byte, label string) (number float64, err error) {
	_, rest, _ := strings.Cut(string(text), "\n"+label)
	if _, err := fmt.Sscan(rest, &number); err != nil {
		return 0, fmt.Errorf("read %s: %w", label, err)
	}
	return number, nil
}

// vitalSigns returns what must not grow under a steady load.
func (p *parleyServer) vitalSigns(ctx context.Context, metricsAddress string) (map[string]float64, error) {
	memory, memoryErr := memoryMiB(p.PID(), "RssAnon") // The binary's pages come and go, which could hide a leak.
	goroutines, metricErr := metric(ctx, metricsAddress, "go_goroutines")
	wal, walErr := p.walBytes(ctx)
	return map[string]float64{"memory": memory, "goroutines": goroutines, "wal": float64(wal) / (1 << 20)}, errors.Join(memoryErr, metricErr, walErr)
}

func metric(ctx context.Context, address, name string) (float64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	return numberAfter(text, name+" ")
}

func (p *parleyServer) walBytes(ctx context.Context) (bytes int64, err error) {
	if p.DatabaseURL != "" {
		err = p.askPostgres(ctx, `SELECT sum(size)::bigint FROM pg_ls_waldir()`, &bytes)
		return bytes, err
	}
	files, err := filepath.Glob(filepath.Join(p.DataDir, "*.db-wal"))
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil {
			return 0, err
		}
		bytes += info.Size()
	}
	return bytes, err
}

func (p *parleyServer) askPostgres(ctx context.Context, query string, answer any) error {
	db, err := sql.Open("pgx", p.DatabaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.QueryRowContext(ctx, query).Scan(answer)
}

// dropCache has the kernel forget the database's files. PostgreSQL keeps its own buffers, 128 MB by default.
func (p *parleyServer) dropCache(ctx context.Context) error {
	folder := p.DataDir
	if p.DatabaseURL != "" {
		query := `SELECT current_setting('data_directory') || '/base/' || oid FROM pg_database WHERE datname = current_database()`
		if err := p.askPostgres(ctx, query, &folder); err != nil {
			return err
		}
	}
	const script = `sync -f "$1" && find "$1" -type f -size +1M -exec dd if={} iflag=nocache count=0 status=none ';'`
	if out, err := exec.CommandContext(ctx, "sh", "-c", script, "sh", folder).CombinedOutput(); err != nil {
		return fmt.Errorf("drop %s from the page cache: %w\n%s", folder, err, out)
	}
	return nil
}
