package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

func (a *app) treeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "tree ID",
		Short:   "Draw every branch of a session's history, and mark the head",
		Example: "  stemma tree harvest",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			entries, err := s.Tree(ctx, args[0])
			if err != nil || a.json || len(entries) == 0 {
				return table[store.TreeEntry]{empty: "no history"}.print(a, each(entries, err))
			}
			nodes, index := make([]treeNode, len(entries)), map[string]int{"": noParent}
			for i, e := range entries {
				index[e.ID] = i
				nodes[i] = treeNode{index[e.ParentID], e.ID + "  " + entryLabel(e.Type, e.ToolName) + ": " + e.Preview}
				if e.Head {
					nodes[i].label += "  ← head"
				}
			}
			return a.drawTree(nodes, false)
		}),
	}
}

type treeNode struct {
	parent int // an index, or noParent
	label  string
}

const noParent = -1

// drawTree draws nodes under their parents. Unless everyLevel is set, an only
// child goes straight below its parent, so that a long history stays narrow.
func (a *app) drawTree(nodes []treeNode, everyLevel bool) error {
	children := map[int][]int{}
	for i, n := range nodes {
		children[n.parent] = append(children[n.parent], i)
	}
	type pending struct {
		node         int
		lead, indent string // before its own line, and before those below it
	}
	for stack := []pending{{node: noParent}}; len(stack) > 0; {
		top := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if top.node != noParent {
			if err := a.printText(top.lead + textio.EscapeLine(nodes[top.node].label)); err != nil {
				return err
			}
		}
		below := children[top.node]
		for i, child := range slices.Backward(below) {
			switch {
			case len(below) == 1 && (!everyLevel || top.node == noParent):
				stack = append(stack, pending{child, top.indent, top.indent})
			case i == len(below)-1:
				stack = append(stack, pending{child, top.indent + "└─ ", top.indent + "   "})
			default:
				stack = append(stack, pending{child, top.indent + "├─ ", top.indent + "│  "})
			}
		}
	}
	return nil
}
