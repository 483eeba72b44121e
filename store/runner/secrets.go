package runner

import "strings"

// secrets are the credentials of a turn's MCP servers. They are kept out of the
// store, though the agent prints its environment or its model repeats one.
type secrets []string

func (s secrets) redact(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return text
}

// redactPiece is redact for a text that has more to come. It holds back an end that may begin a secret.
func (s secrets) redactPiece(text string) (safe, held string) {
	text = s.redact(text)
	end := len(text)
	for _, secret := range s {
		for at := max(len(text)-len(secret)+1, 0); at < end; at++ {
			if strings.HasPrefix(secret, text[at:]) {
				end = at
			}
		}
	}
	return text[:end], text[end:]
}
