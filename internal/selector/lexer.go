package selector

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken    tokenKind = iota
	symbolToken           // An operator, or a keyword in upper case.
	nameToken
	stringToken
	numberToken
)

type token struct {
	kind tokenKind
	text string
	at   int
}

var keywords = map[string]bool{
	"NOT": true, "AND": true, "OR": true, "BETWEEN": true, "LIKE": true, "ESCAPE": true, "IN": true, "IS": true,
	"TRUE": true, "FALSE": true, "NULL": true, "XPATH": true, "XQUERY": true,
}

var (
	symbols       = [...]string{"<>", "<=", ">=", "=", "<", ">", "+", "-", "*", "/", "%", "(", ")", ","}
	numberPattern = regexp.MustCompile(`^(?i:0x[0-9a-f]+l?|\d+l|(\d+\.?\d*|\.\d+)(e[+-]?\d+)?[fd]?)`)
)

// lexer holds one token. After the first error it yields only the end, which
// stops every loop in the parser.
type lexer struct {
	source string
	next   int
	token  token
	err    *Error
}

func (l *lexer) fail(at int, format string, args ...any) {
	if l.err == nil {
		l.err = &Error{Position: utf8.RuneCountInString(l.source[:at]) + 1, Problem: fmt.Sprintf(format, args...)}
	}
	l.next = len(l.source)
	l.token = token{at: l.next}
}

func (l *lexer) advance() {
	l.skipBlanks()
	rest := l.source[l.next:]
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		l.emit(endToken, "", 0)
	case first == '\'':
		l.quoted(stringToken, rest)
	case first == '"':
		l.quoted(nameToken, rest)
	case startsName(first):
		word := rest[:len(rest)-len(strings.TrimLeftFunc(rest, continuesName))]
		if upper := strings.ToUpper(word); keywords[upper] && len(upper) == len(word) {
			l.emit(symbolToken, upper, len(word))
		} else {
			l.emit(nameToken, word, len(word))
		}
	default:
		if number := numberPattern.FindString(rest); number != "" {
			l.emit(numberToken, number, len(number))
			return
		}
		for _, symbol := range symbols {
			if strings.HasPrefix(rest, symbol) {
				l.emit(symbolToken, symbol, len(symbol))
				return
			}
		}
		l.fail(l.next, "unexpected character %q", first)
	}
}

func (l *lexer) emit(kind tokenKind, text string, size int) {
	l.token = token{kind, text, l.next}
	l.next += size
}

func (l *lexer) skipBlanks() {
	for {
		rest := strings.TrimLeft(l.source[l.next:], " \t\n\r\f")
		l.next = len(l.source) - len(rest)
		switch {
		case strings.HasPrefix(rest, "/*"):
			end := strings.Index(rest[2:], "*/")
			if end < 0 {
				l.fail(l.next, "unclosed comment")
				return
			}
			l.next += end + 4
		case strings.HasPrefix(rest, "--") && strings.ContainsAny(rest, "\r\n"): // With no line end it is two minus signs.
			l.next += strings.IndexAny(rest, "\r\n")
		default:
			return
		}
	}
}

// quoted reads up to the closing quote. Two quotes stand for one.
func (l *lexer) quoted(kind tokenKind, rest string) {
	quote := rest[:1]
	for i := 1; i < len(rest); i++ {
		if rest[i] != quote[0] {
			continue
		}
		if i++; !strings.HasPrefix(rest[i:], quote) {
			l.emit(kind, strings.ReplaceAll(rest[1:i-1], quote+quote, quote), i)
			return
		}
	}
	l.fail(l.next, "unclosed quotation")
}

func startsName(r rune) bool    { return unicode.IsLetter(r) || r == '_' || r == '$' }
func continuesName(r rune) bool { return startsName(r) || unicode.IsDigit(r) }
