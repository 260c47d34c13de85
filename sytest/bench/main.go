package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"parley/spec"
	"parley/sytest/rig"
	"parley/sytest/testpg"
)

// plan is what the flags ask for.
type plan struct {
	load
	runs      int
	quick     bool
	json      bool
	workloads []workload
	subjects  []subject
}

func main() {
	p, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if err := p.run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (p plan, err error) {
	pflag.BoolVar(&p.quick, "quick", false, "make one short run, not three longer ones, and of features only those named")
	workloadNames := pflag.StringSlice("workloads", nil, "run only these workloads")
	subjectNames := pflag.StringSlice("subjects", nil, "measure only these subjects")
	pflag.BoolVar(&p.json, "json", false, "print a line of JSON for each figure, not a table")
	pflag.IntVar(&p.bodyBytes, "body", 256, "the size of a message, in `bytes`")
	pflag.DurationVar(&p.duration, "duration", 0, "how long each trial is timed (default 5s, or 2s with --quick)")
	pflag.Float64Var(&p.size, "size", 0, "the `share` of their full size at which workloads of size run (default 1, or 0.02 with --quick)")
	pflag.Parse()
	if p.quick {
		p.runs, p.duration, p.size = 1, cmp.Or(p.duration, 2*time.Second), cmp.Or(p.size, 0.02)
	} else {
		p.runs, p.duration, p.size = 3, cmp.Or(p.duration, 5*time.Second), cmp.Or(p.size, 1)
	}
	switch {
	case pflag.NArg() > 0:
		return p, fmt.Errorf("%q is not a flag; see --help", pflag.Arg(0))
	case p.duration < 0:
		return p, errors.New("--duration must be above 0")
	case !(p.size >= 0.01 && p.size <= 10):
		return p, errors.New("--size must be from 0.01 to 10")
	case p.bodyBytes < 1 || p.bodyBytes > spec.MaxBodyBytes:
		return p, fmt.Errorf("--body must be from 1 to %d", spec.MaxBodyBytes)
	}
	offered := slices.Concat(workloads, freshWorkloads, sizeWorkloads)
	if p.quick && len(*workloadNames) == 0 {
		offered = usualWorkloads
	}
	if p.workloads, err = choose(offered, *workloadNames, func(w workload) string { return w.name }); err != nil {
		return p, err
	}
	p.subjects, err = choose(subjects, *subjectNames, func(s subject) string { return s.name })
	return p, err
}

// choose returns those that are wanted, or all if none is.
func choose[T any](all []T, wanted []string, name func(T) string) (chosen []T, err error) {
	var names []string
	for _, item := range all {
		names = append(names, name(item))
		if len(wanted) == 0 || slices.Contains(wanted, name(item)) {
			chosen = append(chosen, item)
		}
	}
	for _, want := range wanted {
		if !slices.Contains(names, want) {
			return nil, fmt.Errorf("%q is not one of %s", want, strings.Join(names, ", "))
		}
	}
	return chosen, nil
}

func (p plan) run() error {
	if os.Getenv(testpg.Variable) == "" && slices.ContainsFunc(p.subjects, func(s subject) bool { return slices.Contains(s.databases, rig.Postgres) }) {
		return restartWithPostgres()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer rig.RemoveBinary()
	var all []figure
	var failures error
	for _, w := range p.workloads {
		figures, err := p.measure(ctx, w)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		failures = errors.Join(failures, err)
		all = append(all, figures...)
		if p.json {
			for _, f := range figures {
				fmt.Printf("%s\n", spec.MustEncode(f))
			}
		}
	}
	if p.json {
		return failures
	}
	return errors.Join(failures, printTable(os.Stdout, all))
}

// restartWithPostgres returns only if it fails.
func restartWithPostgres() error {
	root, err := repository()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	install := exec.Command(filepath.Join(root, "scripts", "install-tools"), "postgresql")
	install.Stdout, install.Stderr = os.Stderr, os.Stderr
	if err := install.Run(); err != nil {
		return fmt.Errorf("%s: %w", install, err)
	}
	script := filepath.Join(root, "scripts", "with-postgres")
	return syscall.Exec(script, append([]string{script, self}, os.Args[1:]...), os.Environ())
}

// databases returns those on which a subject runs a workload, if it does.
func (p plan) databases(w workload, s subject) []rig.Database {
	switch {
	case !slices.Contains(w.products, s.product):
		return nil
	case p.quick && s.product == dendrite:
		return []rig.Database{w.quickDatabase}
	default:
		return s.databases
	}
}

// measure returns each subject's medians, on its best database.
func (p plan) measure(ctx context.Context, w workload) (figures []figure, err error) {
	type series struct {
		subject  string
		database rig.Database
	}
	samples := map[string]map[series][]float64{}
	if slices.ContainsFunc(sizeWorkloads, func(sized workload) bool { return sized.name == w.name }) {
		p.runs = 1
	}
	for range p.runs {
		for _, s := range p.subjects {
			for _, database := range p.databases(w, s) {
				start := time.Now()
				values, err := runTrial(ctx, w, s, database, p.load)
				if err != nil {
					return nil, fmt.Errorf("%s on %s with %s: %w", w.name, s.product, database, err)
				}
				fmt.Fprintf(os.Stderr, "%s on %s with %s: %.1f %s, in %.0fs\n", w.name, s.product, database, values[w.name], measures[w.name].unit, time.Since(start).Seconds())
				for name, value := range values {
					if samples[name] == nil {
						samples[name] = map[series][]float64{}
					}
					samples[name][series{s.name, database}] = append(samples[name][series{s.name, database}], value)
				}
			}
		}
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(samples))) {
		m := measures[name]
		for _, s := range p.subjects {
			var best []float64
			for _, database := range p.databases(w, s) {
				if runs := samples[name][series{s.name, database}]; best == nil || m.reaches(median(runs), median(best)) {
					best = runs
				}
			}
			if best != nil {
				figures = append(figures, figure{name, s.name, m.round(median(best)), m.unit})
			}
		}
	}
	return figures, nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
