package textfile

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/araddon/dateparse"
)

// IsBlank reports whether a cell says that there is no value.
func IsBlank(cell string) bool {
	return len(cell) <= 4 && slices.Contains([]string{"", "-", "—", "na", "n/a", "#n/a", "nan", "null", "none"}, strings.ToLower(cell))
}

// Bool reads a yes or a no.
func Bool(cell string) (value, ok bool) {
	switch strings.ToLower(cell) {
	case "true", "t", "yes", "y", "1", "1.0", "1,0", "1.00", "pass", "passed", "ok", "success", "correct":
		return true, true
	case "false", "f", "no", "n", "0", "0.0", "0,0", "0.00", "fail", "failed", "failure", "incorrect":
		return false, true
	}
	return false, false
}

var (
	numberNoise = strings.NewReplacer("$", "", "USD", "", " ", "", "\u00a0", "", "\u202f", "", "'", "", "−", "-")
	// oneGroup could be a thousands separator or a decimal comma.
	oneGroup = regexp.MustCompile(`^[+-]?[1-9]\d{0,2},\d{3}$`)
)

// Number reads a number with either decimal mark, digit grouping, a dollar sign or a percent sign.
func Number(cell string) (float64, error) {
	n, err := strconv.ParseFloat(cell, 64)
	if err != nil {
		text, percent := strings.CutSuffix(numberNoise.Replace(cell), "%")
		switch comma := strings.LastIndexByte(text, ','); {
		case oneGroup.MatchString(text):
			return 0, fmt.Errorf("%q could mean %s or %s; write one of those", cell,
				strings.ReplaceAll(text, ",", ""), strings.ReplaceAll(text, ",", "."))
		case comma > strings.LastIndexByte(text, '.') && strings.Count(text, ",") == 1:
			text = strings.NewReplacer(".", "", ",", ".").Replace(text)
		default:
			text = strings.ReplaceAll(text, ",", "")
		}
		n, err = strconv.ParseFloat(text, 64)
		if percent {
			n /= 100
		}
	}
	if err != nil || math.IsInf(n, 0) || math.IsNaN(n) {
		return 0, fmt.Errorf("%q is not a number", cell)
	}
	return n, nil
}

// DateOrder says how to read a date such as 01/02/2026.
type DateOrder string

// The orders. The zero value is unknown.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

var numericDate = regexp.MustCompile(`^(\d{1,2})([./-])(\d{1,2})[./-](\d{4}|\d{2})\b,?(.*)$`)

// OrderOf returns the order that a date proves, if it proves one. Dotted dates are day first.
func OrderOf(cell string) DateOrder {
	if m := numericDate.FindStringSubmatch(cell); m != nil {
		first, _ := strconv.Atoi(m[1])
		second, _ := strconv.Atoi(m[3])
		if second > 12 {
			return MonthFirst
		}
		if first > 12 || m[2] == "." {
			return DayFirst
		}
	}
	return ""
}

// Time reads a date or time in any common spelling. Without a zone it is UTC.
func Time(cell string, order DateOrder) (time.Time, error) {
	t, err := time.Parse(time.RFC3339Nano, cell)
	if err == nil {
		return t.UTC(), nil
	}
	text := cell
	if m := numericDate.FindStringSubmatch(cell); m != nil {
		month, day := m[1], m[3]
		if order == DayFirst {
			month, day = day, month
		} else if order == "" && strings.TrimLeft(month, "0") != strings.TrimLeft(day, "0") {
			return t, fmt.Errorf("%q could be day first or month first; set the date order to dmy or mdy", cell)
		}
		text = month + "/" + day + "/" + m[4] + m[5]
	}
	if seconds, err := strconv.ParseFloat(cell, 64); err == nil && seconds >= 1e9 && seconds < 1e10 {
		return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC(), nil
	}
	if t, err = dateparse.ParseIn(text, time.UTC); err != nil || t.Year() < 1990 || t.Year() > 2200 {
		return t, fmt.Errorf("%q is not a date; write it like 2026-06-02 or 2026-06-02T14:00:00Z", cell)
	}
	if zone, offset := t.Zone(); offset == 0 && !slices.Contains([]string{"", "UTC", "GMT", "Z"}, zone) {
		return t, fmt.Errorf("%q names its time zone by an abbreviation; give an offset such as +02:00", cell)
	}
	return t.UTC(), nil
}
