package serverless

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// schedulePath tells the runtimes that a timer's call stands for a scheduled event. They heed it from timers only.
const schedulePath = "/.fission/schedule"

// addSchedule takes an expression of EventBridge's.
func (p *Project) addSchedule(fn *Function, place string, expression, zone, input node) {
	query := url.Values{}
	if input.exists() {
		query.Set("input", input.text())
	}
	if input.exists() && !json.Valid([]byte(input.text())) || zone.exists() && zone.text() == "" {
		p.skip(place, "its input or time zone is not known here")
		return
	}
	text, cron := strings.TrimSpace(expression.text()), ""
	if rate := regexp.MustCompile(`^rate\((\d{1,6}) +(minute|hour|day)s?\)$`).FindStringSubmatch(text); rate != nil {
		count, _ := strconv.Atoi(rate[1])
		cron = fmt.Sprintf("@every %dm", count*map[string]int{"minute": 1, "hour": 60, "day": 24 * 60}[rate[2]])
	} else if fields := regexp.MustCompile(`^cron\((.*) +\*\)$`).FindStringSubmatch(text); fields != nil {
		cron = fromQuartz(fields[1])
	}
	p.addTimer(fn, place, text, api.TimeTriggerSpec{Cron: cron, TimeZone: zone.text()}, query)
}

// fromQuartz takes five fields whose weekdays run from 1 for Sunday, as at AWS and Cloudflare. It names the days.
func fromQuartz(line string) string {
	fields := strings.Fields(line)
	if len(fields) != 5 {
		return ""
	}
	fields[4] = regexp.MustCompile(`/?\d+`).ReplaceAllStringFunc(fields[4], func(number string) string {
		switch day, _ := strconv.Atoi(number); {
		case number[0] == '/':
			return number
		case day < 1 || day > 7:
			return "invalid"
		default:
			return strings.Fields("sun mon tue wed thu fri sat")[day-1]
		}
	})
	return strings.ReplaceAll(strings.Join(fields, " "), "?", "*")
}

func (p *Project) addTimer(fn *Function, place, written string, timer api.TimeTriggerSpec, query url.Values) {
	timer.Subpath = strings.TrimSuffix(schedulePath+"?"+query.Encode(), "?")
	if isValid(&api.TimeTrigger{Spec: timer}) {
		fn.Timers = append(fn.Timers, timer)
	} else {
		p.skip(place, fmt.Sprintf("no timer has the schedule %q; years, L, W and # are not supported", written))
	}
}
