package api

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestScheduleTicks(t *testing.T) {
	for _, test := range []struct {
		name, cron, zone, from string
		want                   []string
	}{
		{"five fields start at the minute", "0 1 * * *", "",
			"2027-01-01T00:00:00Z", []string{"2027-01-01T01:00:00Z", "2027-01-02T01:00:00Z"}},
		{"six fields start at the second", "15 0 1 * * *", "", "2027-01-01T00:00:00Z", []string{"2027-01-01T01:00:15Z"}},
		{"every", "@every 30s", "", "2027-01-01T00:00:07Z", []string{"2027-01-01T00:00:37Z", "2027-01-01T00:01:07Z"}},
		{"zone", "0 1 * * *", "Asia/Kolkata", "2027-01-01T00:00:00Z", []string{"2027-01-02T01:00:00+05:30"}},
		{"zone in the line", "CRON_TZ=Asia/Tokyo @daily", "", "2027-01-01T00:00:00Z", []string{"2027-01-02T00:00:00+09:00"}},
		{"untidy line", " @Every\t1M\r\n", "", "2027-01-01T00:00:00Z", []string{"2027-01-01T00:01:00Z"}},
		{"leap day", "0 0 29 2 *", "", "2027-01-01T00:00:00Z", []string{"2028-02-29T00:00:00Z"}},
		{"an hour that is left out", "30 2 * * *", "America/New_York",
			"2027-03-14T00:00:00-05:00", []string{"2027-03-14T03:30:00-04:00", "2027-03-15T02:30:00-04:00"}},
		{"the same in the east", "30 2 * * *", "Europe/Paris",
			"2027-03-28T00:00:00+01:00", []string{"2027-03-28T03:30:00+02:00", "2027-03-29T02:30:00+02:00"}},
		{"an hour that comes twice", "0 1 * * *", "America/New_York",
			"2027-11-07T00:00:00-04:00", []string{"2027-11-07T01:00:00-04:00", "2027-11-08T01:00:00-05:00"}},
		{"hourly through it", "@hourly", "America/New_York",
			"2027-11-07T00:30:00-04:00", []string{"2027-11-07T01:00:00-04:00", "2027-11-07T01:00:00-05:00"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			at, err := time.Parse(time.RFC3339, test.from)
			if err != nil {
				t.Fatal(err)
			}
			schedule, err := (&TimeTriggerSpec{Cron: test.cron, TimeZone: test.zone}).Schedule(at)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for range test.want {
				at = schedule.Next(at)
				got = append(got, at.Format(time.RFC3339))
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}

func TestSundayMayEndTheWeek(t *testing.T) {
	for days, want := range map[string]string{
		"7": "Su", "0": "Su", "SUN-SUN": "Su", "7-7": "Su", "1,7": "MoSu", "5-7": "FrSaSu", "sat-Sun": "SaSu",
		"MON-SUN": "MoTuWeThFrSaSu", "0-7": "MoTuWeThFrSaSu", "1-7/2": "MoWeFrSu", "2-7/2": "TuThSa", "1/2": "MoWeFr",
		"8": "refused", "1-8": "refused", "7-1": "refused", "1-7/0": "refused",
	} {
		for _, line := range []string{"0 9 * * " + days, "0 0 9 * * " + days} {
			monday := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
			got := "refused"
			if schedule, err := (&TimeTriggerSpec{Cron: line}).Schedule(monday); err == nil {
				got = ""
				for at := schedule.Next(monday); at.Before(monday.AddDate(0, 0, 7)); at = schedule.Next(at) {
					got += at.Weekday().String()[:2]
				}
			}
			if got != want {
				t.Errorf("%q: got %s, want %s", line, got, want)
			}
		}
	}
}

func TestDailyScheduleTicksOnceADay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spec := TimeTriggerSpec{
			Cron: rapid.StringMatching(`[0-5][0-9] [0-4] \* \* \*`).Draw(t, "cron"),
			TimeZone: rapid.SampledFrom([]string{"America/New_York", "Europe/London", "America/Santiago",
				"Australia/Lord_Howe"}).Draw(t, "zone"),
		}
		schedule, err := spec.Schedule(time.Time{})
		if err != nil {
			t.Fatal(err)
		}
		tick := schedule.Next(time.Date(2026, 12, 31, 12, 0, 0, 0, schedule.Zone))
		for day := 1; day <= 365; day++ {
			if tick.YearDay() != day {
				t.Fatalf("tick %d is at %v", day, tick)
			}
			tick = schedule.Next(tick)
		}
	})
}

func FuzzSchedule(f *testing.F) {
	for _, line := range []string{"0 1 * * *", "@every 1h", "TZ=UTC", "TZ=UTC TZ=UTC", ", * * * * *",
		"0 0 30 2 *", "0 9 * * 7,mon-sun/2", "CRON_TZ=Asia/Tokyo @daily"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		now := time.Date(2027, 3, 14, 6, 59, 59, 5, time.UTC)
		if schedule, err := (&TimeTriggerSpec{Cron: line}).Schedule(now); err == nil && !schedule.Next(now).After(now) {
			t.Errorf("%q is accepted, and its next tick is %v", line, schedule.Next(now))
		}
	})
}
