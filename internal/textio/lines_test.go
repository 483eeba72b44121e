package textio_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/internal/textio"
)

func TestLinesGoOnAfterOneThatIsTooLong(t *testing.T) {
	var got []string
	for line, err := range textio.Lines(strings.NewReader("a\n"+strings.Repeat("x", 200<<10)+"\nb\ntoo long too"), 8) {
		got = append(got, fmt.Sprintf("%d %s %t", line.Number, line.Text, err != nil))
	}
	assert.Equal(t, []string{"1 a false", "2  true", "3 b false", "4  true"}, got)
}
