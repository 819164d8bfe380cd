package api

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Schedule gives the ticks of a TimeTrigger.
type Schedule struct {
	// Zone is the one in which the schedule is read, and in which Next answers.
	Zone *time.Location

	fields *cron.SpecSchedule // Nil for "@every".
	period time.Duration
	start  time.Time
}

// Schedule reads the cron line and the time zone. The ticks of "@every" count from start,
// so that they stay where they are however often the server restarts.
func (s *TimeTriggerSpec) Schedule(start time.Time) (*Schedule, error) {
	line, zoneName := s.splitZone()
	zone, err := loadZone(zoneName)
	if err != nil {
		return nil, err
	}
	schedule := &Schedule{Zone: zone, start: start.Truncate(time.Second)}
	if err := schedule.parse(line); err != nil {
		return nil, fmt.Errorf(
			`%w; write five fields from the minute ("30 1 * * *"), six from the second, "@every 30s" or "@daily"`, err)
	}
	return schedule, nil
}

// splitZone takes a leading "CRON_TZ=zone" or "TZ=zone" off the cron line.
func (s *TimeTriggerSpec) splitZone() (line, zone string) {
	words := strings.Fields(s.Cron)
	if len(words) > 0 {
		if name, zone, _ := strings.Cut(words[0], "="); name == "TZ" || name == "CRON_TZ" {
			return strings.Join(words[1:], " "), zone
		}
	}
	return strings.Join(words, " "), s.TimeZone
}

func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local { // "Local" would mean another zone on each machine.
		return nil, fmt.Errorf(`%q is not a time zone; write a name such as "Europe/Paris" or "UTC"`, name)
	}
	return zone, nil
}

// parse refuses what the library would round, never finish searching for, or panic on.
// Lower case also keeps it from reading a second "TZ=".
func (s *Schedule) parse(line string) error {
	line = strings.ToLower(line)
	if text, ok := strings.CutPrefix(line, "@every "); ok {
		period, err := time.ParseDuration(text)
		if err != nil || period < time.Second || period%time.Second != 0 {
			return fmt.Errorf("%q is not a whole number of seconds, minutes or hours", text)
		}
		s.period = period
		return nil
	}
	parser := cron.NewParser(
		cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	parsed, err := parser.Parse(withSundayAsZero(line))
	if err != nil {
		return err
	}
	f := parsed.(*cron.SpecSchedule)
	if min(f.Second, f.Minute, f.Hour, f.Dom, f.Month, f.Dow) == 0 || f.Next(time.Unix(0, 0).UTC()).IsZero() {
		return errors.New("no date matches it")
	}
	s.fields = f
	return nil
}

// withSundayAsZero rewrites the days of the week that end on Sunday, such as "7" and "mon-sun", as lists.
// The library knows Sunday only as the week's first day.
func withSundayAsZero(line string) string {
	fields := strings.Fields(line)
	if len(fields) < 5 {
		return line
	}
	toSunday := regexp.MustCompile(`^(?:7|([0-7]|sun|mon|tue|wed|thu|fri|sat)-(7|sun))(?:/([1-9]\d?))?$`)
	names := []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	items := strings.Split(fields[len(fields)-1], ",")
	for i, item := range items {
		parts := toSunday.FindStringSubmatch(item)
		if parts == nil {
			continue
		}
		first, err := strconv.Atoi(cmp.Or(parts[1], "7"))
		if err != nil {
			first = slices.Index(names, parts[1])
		}
		if first == 0 && parts[2] == "sun" {
			continue // It is Sunday alone, and not the whole week.
		}
		step, _ := strconv.Atoi(cmp.Or(parts[3], "1")) // The pattern has let only digits through.
		var days []string
		for day := first; day <= 7; day += step {
			days = append(days, names[day%7])
		}
		items[i] = strings.Join(days, ",")
	}
	fields[len(fields)-1] = strings.Join(items, ",")
	return strings.Join(fields, " ")
}

// Next returns the first tick that is later than after.
func (s *Schedule) Next(after time.Time) time.Time {
	after = after.In(s.Zone)
	switch {
	case s.fields == nil:
		elapsed := max(after.Sub(s.start), 0)
		return s.start.Add(elapsed - elapsed%s.period).Add(s.period).In(s.Zone)
	case bits.OnesCount64(s.fields.Hour) >= 24:
		return s.fields.Next(after)
	}
	// Fixed hours follow local time, so that a change to or from summer time
	// neither drops a tick nor doubles it.
	for wall := s.fields.Next(sameClock(after, time.UTC)); ; wall = s.fields.Next(wall) {
		tick := sameClock(wall, s.Zone)
		tick = tick.Add(max(wall.Sub(sameClock(tick, time.UTC)), 0))
		if tick.After(after) || wall.IsZero() {
			return tick
		}
	}
}

func sameClock(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
}
