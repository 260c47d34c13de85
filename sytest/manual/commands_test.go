package manual_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/sytest/rig"
)

// command is what the binary's help says of one of its commands.
type command struct {
	flags       map[string]bool // whether each takes a value
	subcommands map[string]*command
}

var (
	listedFlag    = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[\w-]+)( \S)?`)
	listedCommand = regexp.MustCompile(`(?m)^  ([a-z][\w-]*) +[A-Z]`)
)

func readHelp(t *testing.T, path ...string) *command {
	t.Helper()
	help := rig.Run(t, rig.Command(t.Context(), slices.Concat(path, []string{"--help"})...))
	require.Zero(t, help.Code, help)
	_, usage, _ := strings.Cut(help.Stdout, "\nUsage:\n")
	commands, flags, _ := strings.Cut(usage, "\nFlags:\n")
	c := &command{flags: map[string]bool{}, subcommands: map[string]*command{}}
	for _, match := range listedFlag.FindAllStringSubmatch(flags, -1) {
		c.flags[match[1]] = match[2] != ""
	}
	for _, match := range listedCommand.FindAllStringSubmatch(commands, -1) {
		if match[1] != "parley" { // That is a line of usage.
			c.subcommands[match[1]] = readHelp(t, slices.Concat(path, match[1:])...)
		}
	}
	return c
}

func (c *command) hasAnywhere(flag string) bool {
	_, found := c.flags[flag]
	for _, sub := range c.subcommands {
		found = found || sub.hasAnywhere(flag)
	}
	return found
}

var lowercase = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

// check follows args down from c, and names the first subcommand or flag that does not exist.
func (c *command) check(args []string) error {
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		switch name, _, joined := strings.Cut(args[i], "="); {
		case strings.HasPrefix(name, "--"):
			takesValue, exists := c.flags[name]
			if !exists {
				return fmt.Errorf("there is no flag %s", name)
			} else if takesValue && !joined {
				i++
			}
		case c.subcommands[name] != nil:
			c = c.subcommands[name]
		case len(c.subcommands) > 0 && lowercase.MatchString(name):
			return fmt.Errorf("there is no command %q", name)
		}
	}
	return nil
}

var (
	span = regexp.MustCompile("`([^`]+)`")
	// A word, without the brackets of an optional one; or an operator; or a comment.
	token = regexp.MustCompile(`(?:"[^"$]*"|'[^']*'|[^\s\[\]()|;&<>"#])+|[()|;&<>\n]|#.*`)
)

// simpleCommands splits shell text at its operators, into lists of words.
func simpleCommands(script string) (commands [][]string) {
	var words []string
	for _, word := range token.FindAllString(strings.ReplaceAll(script, "\\\n", "")+"\n", -1) {
		if !strings.ContainsAny(word[:1], "()|;&<>\n#") {
			words = append(words, word)
		} else if len(words) > 0 {
			commands, words = append(commands, words), nil
		}
	}
	return commands
}

func (p page) inlineCommands() (commands [][]string) {
	for _, match := range span.FindAllStringSubmatch(p.prose, -1) {
		commands = append(commands, simpleCommands(strings.ReplaceAll(match[1], "\n", " "))...)
	}
	return commands
}

func (p page) blockCommands() (commands [][]string) {
	for _, b := range p.blocks {
		switch b.language {
		case "sh", "":
			commands = append(commands, simpleCommands(b.text)...)
		case "console":
			for _, s := range steps(b.text) {
				commands = append(commands, simpleCommands(s.command)...)
			}
		}
	}
	return commands
}

// step is a command of a console block, and the output that is shown for it.
type step struct {
	command string
	shown   []string
}

func steps(text string) (list []step) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		if typed, ok := strings.CutPrefix(line, "$ "); ok {
			list = append(list, step{command: strings.TrimSpace(typed)})
		} else if strings.TrimSpace(line) != "" {
			list[len(list)-1].shown = append(list[len(list)-1].shown, line)
		}
	}
	return list
}

func TestEveryCommandAndFlagExists(t *testing.T) {
	t.Parallel()
	parley := readHelp(t)
	checkPages(t, func(p page) (faults []string) {
		for _, words := range slices.Concat(p.inlineCommands(), p.blockCommands()) {
			var err error
			program := slices.IndexFunc(words, func(word string) bool { return word == "parley" || word == "bin/parley" })
			switch first, _, _ := strings.Cut(words[0], "="); {
			case parley.subcommands[first] != nil: // Prose leaves out the program's name.
				err = parley.check(words)
			case program == 0 || program > 0 && words[program-1] == "--":
				err = parley.check(words[program+1:])
			case strings.HasPrefix(first, "--") && first != "--" && filepath.Base(p.path) != "performance.md": // Its flags are the benchmark's.
				if !parley.hasAnywhere(first) {
					err = fmt.Errorf("no command has the flag %s", first)
				}
			}
			if err != nil {
				faults = append(faults, fmt.Sprintf("%s: %v", strings.Join(words, " "), err))
			}
		}
		return faults
	},
		"`parley nonesuch`", "`parley room\nnonesuch`", "`room nonesuch`", "`--nonesuch N`", "`parley send ROOM [--follow]`",
		fence("sh", "X=\"$(parley --profile dir task list --all)\""),
		fence("sh", "claude mcp add -- parley lease nonesuch"),
		fence("console", "$ parley send a 'b; c' \\\n  --nonesuch\nSent"))
}

func TestEveryMakeTargetExists(t *testing.T) {
	t.Parallel()
	makefile, err := os.ReadFile(filepath.Join(root, "Makefile"))
	require.NoError(t, err)
	checkPages(t, func(p page) (faults []string) {
		for _, words := range slices.Concat(p.inlineCommands(), p.blockCommands()) {
			if words[0] == "make" && len(words) > 1 && !strings.Contains(string(makefile), "\n"+words[1]+":") {
				faults = append(faults, "the Makefile has no target "+words[1])
			}
		}
		return faults
	}, "`make nonesuch`", fence("sh", "make nonesuch ARGS=1"))
}
