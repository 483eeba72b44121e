package console

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/stemma-store/stemma/store"
)

const (
	maxRelatives = 200
	rowHeight    = 64 // in pixels, as in the style sheet
	bend         = 14 // the radius with which a fork leaves its source
)

// familyView is a row for each session, in which a line runs from the entry
// that it was forked at to its head. Across is the depth of the history.
type familyView struct {
	sessionTab
	Rows   []familyRow
	Height int
	// Above and Below count the sessions that are not drawn. Earlier and Later lead to them.
	Above, Below   int64
	Earlier, Later string
}

type familyRow struct {
	store.Relative
	Session, Source heading
	Current         bool
	// From and To are percentages of the width. Y is the line's middle, and Drop how far above that its source's is.
	From, To float64
	Y, Drop  int
}

// Rise is the straight part of the way up to the source.
func (r familyRow) Rise() int { return r.Drop - bend }

func (c *console) family(_ http.ResponseWriter, r *http.Request) (_ *page, err error) {
	ctx, v := r.Context(), &familyView{}
	v.sessionTab, err = c.sessionTab(ctx, r.FormValue("id"), "family")
	if err != nil {
		return nil, err
	}
	relatives, err := c.Store.Family(ctx, v.ID) // in an order in which no lines cross
	if err != nil {
		return nil, err
	}
	own := slices.IndexFunc(relatives, func(r store.Relative) bool { return r.ID == v.ID && !r.Gone })
	first := max(0, min(own-maxRelatives/2, len(relatives)-maxRelatives))
	if from := numberIn(r.Form, "from"); from > 0 {
		first = int(min(from, int64(len(relatives)))) - 1
	}
	last := min(len(relatives), first+maxRelatives)
	v.Above, v.Earlier = int64(first), link("/family", "id", v.ID, "from", strconv.Itoa(max(0, first-maxRelatives)+1))
	v.Below, v.Later = int64(len(relatives)-last), link("/family", "id", v.ID, "from", strconv.Itoa(last+1))
	names := c.namer(ctx)
	for i, relative := range relatives[first:last] {
		row := familyRow{Relative: relative, Current: first+i == own, Y: i*rowHeight + rowHeight/2}
		row.Session = deleted(relative.ID)
		if !relative.Gone {
			row.Session = names.of(relative.ID)
			row.Source = names.sourceOf(row.Session)
		}
		v.Rows = append(v.Rows, row)
	}
	v.place()
	return &page{Template: "family", Title: "Forks of " + v.Name(), Section: "sessions", View: v}, names.err
}

func (v *familyView) place() {
	// A line reaches its head, and its latest fork even if it has since been rewound or deleted.
	ends, above := make([]int64, len(v.Rows)), map[int]int{}
	for i := range v.Rows {
		row := &v.Rows[i]
		ends[i], above[row.Depth] = max(row.Seq, row.Session.Entries), i
		if source, shown := above[row.Depth-1]; shown {
			row.Drop, ends[source] = row.Y-v.Rows[source].Y, max(ends[source], row.Seq)
		}
	}
	v.Height = len(v.Rows) * rowHeight
	scale := 100 / float64(max(1, slices.Max(ends)))
	for i := range v.Rows {
		v.Rows[i].From, v.Rows[i].To = scale*float64(v.Rows[i].Seq), scale*float64(ends[i])
	}
}
