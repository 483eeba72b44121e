//go:build unix

package uptime

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestItCountsAtLeastTheTimeThatPasses(t *testing.T) {
	before := Now()
	time.Sleep(time.Millisecond)
	assert.Positive(t, before)
	assert.GreaterOrEqual(t, Now()-before, time.Millisecond)
}
