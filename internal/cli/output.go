package cli

import (
	"bytes"
	"fmt"
	"iter"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// print writes a command's result: as JSON with --json, or else as text. It
// passes on err, so that it can take a call's two results.
func (a *app) print(result any, err error, text string) error {
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(result)
	case text == "":
		return nil
	}
	return a.printText(text)
}

// printText writes lines in which nothing can act on a terminal.
func (a *app) printText(text string) error {
	_, err := fmt.Fprintln(a.stdout, strings.TrimSuffix(textio.Escape(text), "\n"))
	return err
}

// printExact is for text that a program will consume: only a terminal gets it escaped.
func (a *app) printExact(text string) error {
	if a.stdoutTTY {
		return a.printText(text)
	}
	_, err := fmt.Fprintln(a.stdout, text)
	return err
}

// printJSON writes one line, and escapes the control characters that JSON would allow.
func (a *app) printJSON(v any) error {
	var encoded bytes.Buffer
	if err := jsonio.Encode(&encoded, v); err != nil {
		return err
	}
	for line := strings.TrimSuffix(encoded.String(), "\n"); ; {
		i := strings.IndexFunc(line, textio.IsActive)
		if i < 0 {
			_, err := fmt.Fprintln(a.stdout, line)
			return err
		}
		r, size := utf8.DecodeRuneInString(line[i:])
		fmt.Fprintf(a.stdout, `%s\u%04x`, line[:i], r)
		line = line[i+size:]
	}
}

// notef tells the user something that is not the result.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, textio.Escape(fmt.Sprintf(format, args...)))
}

// table says how to show a list to a person.
type table[T any] struct {
	empty  string // printed if there are no rows
	header []string
	row    func(T) []string
}

// print writes the items as a table, or with --json one a line.
func (t table[T]) print(a *app, items iter.Seq2[T, error]) error {
	w, rows := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0), 0
	for item, err := range items {
		if err == nil && a.json {
			err = a.printJSON(item)
		}
		if err != nil {
			return err
		}
		if a.json {
			continue
		}
		rows++
		if rows == 1 {
			writeRow(w, t.header)
		}
		writeRow(w, t.row(item))
	}
	if rows == 0 && !a.json {
		return a.printText(t.empty)
	}
	return w.Flush()
}

func writeRow(w *tabwriter.Writer, cells []string) {
	escaped := make([]string, len(cells))
	for i, c := range cells {
		escaped[i] = textio.EscapeLine(c)
	}
	fmt.Fprintln(w, strings.Join(escaped, "\t"))
}

// fields lays out names and values, in pairs, and skips a value that is empty.
func fields(pairs ...string) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			writeRow(w, []string{pairs[i] + ":", pairs[i+1]})
		}
	}
	_ = w.Flush() // a Builder cannot fail
	return b.String()
}

// cell shortens free text to fit in a table.
func cell(text string) string {
	text, cut := textio.Cut(text, 120)
	if cut {
		text += "…"
	}
	return textio.EscapeLine(text)
}

// localTime is a time for people: local, to the minute.
func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("2006-01-02 15:04")
}

// pages yields a paged list, up to limit items if that is not 0.
func pages[T any](limit uint, fetch func(page string, size int) (items []T, next string, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page, count := "", uint(0); ; {
			size := uint(store.MaxPageSize)
			if limit > 0 {
				size = min(size, limit-count)
			}
			items, next, err := fetch(page, int(size))
			for item, err := range each(items, err) {
				if !yield(item, err) || err != nil {
					return
				}
			}
			page, count = next, count+uint(len(items))
			if next == "" || count == limit {
				return
			}
		}
	}
}

// each yields the items of a call that returned a slice, or its error.
func each[T any](items []T, err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err != nil {
			var zero T
			yield(zero, err)
			return
		}
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}
