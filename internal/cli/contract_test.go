package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/internal/proof/contract"
)

func allCommands(cmd *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		commands = append(commands, allCommands(sub)...)
	}
	return commands
}

// releasedUsage has the commands whose arguments have become optional, as they were released.
var releasedUsage = map[string]string{
	"stemma import": "import PATH...", "stemma append": "append ID [TEXT]", "stemma history": "history ID",
	"stemma rewind": "rewind ID [ENTRY]", "stemma cron add": "add ID EXPR [PROMPT]", "stemma turn ls": "ls ID",
}

func TestCommandContract(t *testing.T) {
	var facts []string
	for _, cmd := range allCommands(new(app).root()) {
		facts = append(facts, cmd.CommandPath()+strings.TrimPrefix(cmd.Use, cmd.Name()))
		if narrower, ok := releasedUsage[cmd.CommandPath()]; ok {
			released, now := strings.Fields(narrower), strings.Fields(cmd.Use)
			assert.True(t, slices.EqualFunc(released, now, func(was, is string) bool { return is == was || is == "["+was+"]" }), "%s must take all that it took", cmd.Use)
			facts = append(facts, cmd.CommandPath()+strings.TrimPrefix(narrower, cmd.Name()))
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			fact := cmd.CommandPath() + " --" + f.Name
			if f.Value.Type() != "bool" {
				fact += " VALUE"
			}
			if f.Annotations[cobra.BashCompOneRequiredFlag] != nil {
				fact += " (required)"
			}
			facts = append(facts, fact)
			if f.Shorthand != "" {
				facts = append(facts, cmd.CommandPath()+" -"+f.Shorthand+" is --"+f.Name)
			}
		})
	}
	contract.Check(t, "cli", facts)
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range allCommands(new(app).root()) {
		assert.NotEmpty(t, cmd.Short, cmd.CommandPath())
		assert.Contains(t, cmd.Example, cmd.CommandPath())
	}
}
