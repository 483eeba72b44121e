package textio

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEscape(t *testing.T) {
	const text = "é\x1b[2J\a\r\u009b\u202e\xff\x00\r\n\tend"
	assert.Equal(t, `é\x1b[2J\a\r\u009b\u202e\xff\x00`+"\n\tend", Escape(text))
	assert.Equal(t, `é\x1b[2J\a\r\u009b\u202e\xff\x00\r\n\tend`, EscapeLine(text))
}

func TestCut(t *testing.T) {
	for n, want := range []string{"", "a", "a", "a", "a世", "a世"} {
		got, cut := Cut("a世", n)
		assert.Equal(t, want, got)
		assert.Equal(t, n < 4, cut)
	}
}

func TestCell(t *testing.T) {
	for _, formula := range []string{"=1+1", "+1", "-1", "@SUM(A1)", " \n=1", "\tx", "\rx", "＝1"} {
		assert.Equal(t, "'"+formula, Cell(formula))
	}
	for _, text := range []string{"", "a=1", "2026-01-02"} {
		assert.Equal(t, text, Cell(text))
	}
}
