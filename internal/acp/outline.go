package acp

// Bounds on an outline.
const (
	maxOutlineBytes       = 64 << 10
	maxOutlineStringBytes = 4 << 10
)

// outline keeps the top level of a JSON text that arrives in parts, and empties
// what is nested or long: {"params":{…},"id":7} becomes {"params":{},"id":7}.
// It finds the id of a message that is too large to hold, wherever that stands.
type outline struct {
	text  []byte
	depth int

	inString, escaped bool
	stringStart       int // in text, after the quote
	stringBytes       int
}

func (o *outline) add(part []byte) {
	for _, b := range part {
		if o.inString {
			o.addToString(b)
			continue
		}
		if b == '}' || b == ']' {
			o.depth--
		}
		if b != ' ' {
			o.keep(b)
		}
		switch b {
		case '{', '[':
			o.depth++
		case '"':
			o.inString, o.stringStart, o.stringBytes = true, len(o.text), 0
		}
	}
}

func (o *outline) addToString(b byte) {
	if b == '"' && !o.escaped {
		o.inString = false
		o.keep(b)
		return
	}
	o.escaped = b == '\\' && !o.escaped
	o.stringBytes++
	if o.stringBytes > maxOutlineStringBytes {
		o.text = o.text[:o.stringStart]
		return
	}
	o.keep(b)
}

func (o *outline) keep(b byte) {
	if o.depth <= 1 && len(o.text) < maxOutlineBytes {
		o.text = append(o.text, b)
	}
}
