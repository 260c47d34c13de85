package cli

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// command is one row of the command table.
type command struct {
	// use is the name and then the parameters: NAME, [NAME] if optional, NAME...
	// if repeated, or a|b for a choice. A parameter's name selects its completion.
	use     string
	short   string
	long    string
	example string
	flags   []flag
	run     func(*session) error
	// signedOut commands run without a client.
	signedOut bool
	// profileless commands need not even a place for a profile.
	profileless bool
	subcommands []command
}

// flag takes a value if its usage has a `PLACEHOLDER`, and is otherwise a switch.
type flag struct{ name, usage string }

var endedFlag = flag{"ended", "also those that have ended"}

func (f flag) placeholder() string {
	_, rest, _ := strings.Cut(f.usage, "`")
	name, _, _ := strings.Cut(rest, "`")
	return name
}

type parameter struct {
	name               string
	optional, repeated bool
}

func (c command) parameters() (list []parameter) {
	for _, word := range strings.Fields(c.use)[1:] {
		list = append(list, parameter{strings.Trim(word, "[]."), word[0] == '[', strings.Contains(word, "...")})
	}
	return list
}

// parameterAt returns the parameter that takes the argument at an index.
func (c command) parameterAt(index int) (parameter, bool) {
	list := c.parameters()
	if last := len(list) - 1; last >= 0 && (index <= last || list[last].repeated) {
		return list[min(index, last)], true
	}
	return parameter{}, false
}

func (c command) build() *cobra.Command {
	cmd := &cobra.Command{Use: c.use, Short: c.short, Example: c.example, Annotations: map[string]string{takesText: ""}}
	if c.long != "" {
		cmd.Long = c.short + ".\n\n" + c.long
	}
	for _, sub := range c.subcommands {
		cmd.AddCommand(sub.build())
	}
	if c.run == nil {
		cmd.RunE = refuseGroup
		return cmd
	}
	for _, f := range c.flags {
		if f.placeholder() == "" {
			cmd.Flags().Bool(f.name, false, f.usage)
			continue
		}
		cmd.Flags().StringArray(f.name, nil, f.usage)
		_ = cmd.RegisterFlagCompletionFunc(f.name, func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return complete(cmd, f.placeholder(), typed)
		})
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		next, _ := c.parameterAt(len(args))
		return complete(cmd, next.name, typed)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		given, err := c.bind(cmd.Flags(), args)
		if err != nil {
			return err
		}
		return newSession(cmd, given).execute(c)
	}
	return cmd
}

func refuseGroup(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	if len(args) > 0 {
		return Usagef("%q is not a command of %q; choose one of: %s", unshield(args[0]), cmd.CommandPath(), strings.Join(names, ", "))
	}
	return Usagef("choose a command: %s", strings.Join(names, ", "))
}

// arguments holds what was given for each parameter and flag, by name.
type arguments map[string][]string

func (a arguments) has(name string) bool { return len(a[name]) > 0 }

// value returns the last value given, or "".
func (a arguments) value(name string) string {
	if !a.has(name) {
		return ""
	}
	return a[name][len(a[name])-1]
}

func (a arguments) add(name, placeholder, value string) error {
	value = unshield(value)
	if choices := strings.Split(placeholder, "|"); len(choices) > 1 && !slices.Contains(choices, value) {
		return Usagef("%q is not one of %s", value, strings.Join(choices, ", "))
	}
	if placeholder != "FILE" && !utf8.ValidString(value) {
		return Usagef("%s is not valid UTF-8", placeholder)
	}
	a[name] = append(a[name], value)
	return nil
}

func (c command) bind(flags *pflag.FlagSet, args []string) (arguments, error) {
	given := arguments{}
	for i, arg := range args {
		p, ok := c.parameterAt(i)
		if !ok {
			return nil, Usagef("unexpected argument %q; put text of several words in quotes", unshield(arg))
		}
		if err := given.add(p.name, p.name, arg); err != nil {
			return nil, err
		}
	}
	for _, p := range c.parameters() {
		if !p.optional && !given.has(p.name) {
			return nil, Usagef("%s is missing", p.name)
		}
	}
	for _, f := range c.flags {
		switch value := flags.Lookup(f.name).Value.(type) {
		case pflag.SliceValue:
			for _, text := range value.GetSlice() {
				if err := given.add(f.name, f.placeholder(), text); err != nil {
					return nil, err
				}
			}
		default:
			if value.String() == "true" {
				given[f.name] = []string{"true"}
			}
		}
	}
	return given, nil
}

// An argument such as "-1" or "- first point" cannot be a flag, but the parser
// would take it for one. A NUL, which no real argument holds, hides the dash.
const (
	takesText = "parley.takes-text"
	shield    = "\x00"
)

var flagShape = regexp.MustCompile(`(?s)^(-|--|--?[a-zA-Z][a-zA-Z-]*(=.*)?)$`)

func shieldText(root *cobra.Command, args []string) []string {
	cmd, _, _ := root.Find(args)
	if _, ours := cmd.Annotations[takesText]; !ours {
		return args
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if strings.HasPrefix(arg, "-") && !flagShape.MatchString(arg) {
			args[i] = shield + arg
		}
	}
	return args
}

func unshield(arg string) string { return strings.TrimPrefix(arg, shield) }
