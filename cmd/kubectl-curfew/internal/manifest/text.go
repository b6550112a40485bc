package manifest

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"curfew.dev/curfew/internal/savedtext"
)

const maxFileSize = 10 << 20

// syntaxError is what keeps a file, or one document in it, from being read at all.
type syntaxError struct {
	line    int
	message string
}

func (e *syntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.message) }

// readText returns a file as UTF-8, with plain line ends and no byte order mark.
func readText(in io.Reader) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(in, maxFileSize+1))
	switch {
	case err != nil:
		return "", err
	case len(raw) > maxFileSize:
		return "", errors.New("is over the limit of 10 MiB; put the policies in a file of their own")
	}
	if raw, err = savedtext.UTF8(raw); err != nil {
		return "", err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(raw))
	// Files that were joined with cat have a mark in the middle, too.
	text = strings.ReplaceAll(text, "\n\ufeff", "\n")
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", &syntaxError{number, "is not UTF-8 text; save the file as UTF-8"}
		}
	}
	return text, nil
}
