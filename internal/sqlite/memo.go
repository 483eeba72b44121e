package sqlite

// Memo is what a kind of write remembers of the database, to spare the next one
// its reads. It is forgotten whenever anything else may have changed the database:
// another kind of write, one that failed, or another process. Only writes may use it.
type Memo[K comparable, V any] struct {
	epoch  int64
	values map[K]V
}

const maxMemoValues = 4096

// Get returns what is remembered for a key, unless the write has already changed something.
func (m *Memo[K, V]) Get(tx *Tx, key K) (value V, found bool) {
	if !tx.writes || tx.changed || m.epoch != tx.epoch {
		return value, false
	}
	value, found = m.values[key]
	return value, found
}

// Put remembers a value. It must be the write's last step, and promises that the write has left every other value true.
func (m *Memo[K, V]) Put(tx *Tx, key K, value V) {
	if m.epoch != tx.epoch || m.values == nil || len(m.values) >= maxMemoValues {
		m.epoch, m.values = tx.epoch, map[K]V{}
	}
	m.values[key], tx.keptMemo = value, true
}

// Changed reports whether the write has run any statement but a SELECT.
func (tx *Tx) Changed() bool { return tx.changed }
