// Package savedtext reads JSON and YAML files in the encodings in which editors and shells save them.
package savedtext

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// UTF8 turns UTF-16 and UTF-32 into UTF-8, and drops a byte order mark. It does not check that the result is valid.
func UTF8(raw []byte) (text []byte, err error) {
	if wide := wideEncoding(raw); wide != nil {
		if raw, err = wide.NewDecoder().Bytes(raw); err != nil {
			return nil, err
		}
	}
	return bytes.TrimPrefix(raw, []byte("\ufeff")), nil
}

// wideEncoding knows UTF-16 and UTF-32 by their mark, or by the zero bytes of a first character that is ASCII.
func wideEncoding(raw []byte) encoding.Encoding {
	starts := func(prefix string) bool { return bytes.HasPrefix(raw, []byte(prefix)) }
	switch {
	case len(raw) < 2:
	case starts("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case starts("\xff\xfe") || raw[0] != 0 && raw[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case starts("\xfe\xff") || raw[0] == 0 && raw[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}
