package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// eachStage gathers the doors of all stages, deployed or not.
func (m *model) eachStage(doors func(s *modelStage) []modelDoor) (all []modelDoor) {
	for _, name := range modelStages {
		all = append(all, doors(m.stages[name])...)
	}
	return all
}

// withCallers tries a door as a stranger, with keys that are not or no longer good, and with those that are.
func (m *model) withCallers(door modelDoor) []modelDoor {
	s, member := door.stage, door.want
	if s.key != "" && s.serves() {
		member = mustAdmit
	}
	doors := []modelDoor{door, door.with("X-API-Key: " + s.annsKey()).wanting(member)}
	if s.key != "" {
		doors = append(doors, door.with("X-API-Key: "+s.key).wanting(member))
	}
	if door.want == mustRefuse {
		other := m.stages[modelStages[(slices.Index(modelStages, s.name)+1)%len(modelStages)]]
		doors = append(doors, door.with("X-API-Key: "+other.annsKey()))
		if s.formerKey != "" {
			doors = append(doors, door.with("Authorization: Bearer "+s.formerKey))
		}
	}
	return doors
}

func (s *modelStage) door(method, path string, want verdict) modelDoor {
	return modelDoor{modelRequest{method: method, path: path}, *s, want}
}

func (s *modelStage) frontDoor() modelDoor {
	return s.door(http.MethodPost, "/", s.front).with("Host: " + s.host)
}

func (m *model) routeDoors() []modelDoor {
	return m.eachStage(func(s *modelStage) []modelDoor {
		if !s.routed {
			return []modelDoor{s.frontDoor().with("X-API-Key: " + s.annsKey()).wanting(mustRefuse)}
		}
		return m.withCallers(s.frontDoor())
	})
}

// memberDoors is a sure way into each stage that has one.
func (m *model) memberDoors() []modelDoor {
	return m.eachStage(func(s *modelStage) []modelDoor {
		if !s.routed || !s.serves() || m.closedBy == "login" || s.front != mustAdmit && s.key == "" {
			return nil
		}
		return []modelDoor{s.frontDoor().with("X-API-Key: " + s.annsKey()).wanting(mustAdmit)}
	})
}

// adminDoors has the spellings that some framework takes for the protected prefix.
func (m *model) adminDoors() []modelDoor {
	return m.eachStage(func(s *modelStage) (doors []modelDoor) {
		if !s.admin {
			return nil
		}
		path, host := m.adminPath(), "Host: "+s.host
		for _, spelling := range []string{
			strings.ToUpper(path), path + "/", path + "/users", "/" + path, "/x/.." + path, "/." + path,
			fmt.Sprintf("/%%%x%s", path[1], path[2:]), path + "%2fusers", path + "?a=b",
		} {
			doors = append(doors, s.door(http.MethodGet, spelling, mustRefuse).with(host))
		}
		for _, spelling := range []string{strings.ToUpper(s.host), s.host + ":80", s.host + "."} {
			doors = append(doors, s.door(http.MethodGet, path, mustRefuse).with("Host: "+spelling))
		}
		doors = append(doors, s.door(http.MethodHead, path, mustRefuse).with(host))
		return append(m.withCallers(s.door(http.MethodGet, path, mustRefuse).with(host)), doors...)
	})
}

func (m *model) directPath(s *modelStage) string {
	return "/fission-function/" + s.namespace + "/" + m.name
}

func (m *model) directDoors() []modelDoor {
	return m.eachStage(func(s *modelStage) []modelDoor {
		door := s.door(http.MethodGet, m.directPath(s), s.direct)
		switch {
		case m.closedBy == "routes-only":
			door.want = mustRefuse
		case m.closedBy == "login" && s.direct != mustRefuse:
			door.want = mayAdmit
		}
		if door.want != mustRefuse {
			return []modelDoor{door}
		}
		return []modelDoor{door, s.door(http.MethodGet, door.path+"@1", mustRefuse)}
	})
}

// outsiderDoors is /fission-function/ as it is reached from another machine.
func (m *model) outsiderDoors() []modelDoor {
	return m.eachStage(func(s *modelStage) (doors []modelDoor) {
		for _, header := range []string{
			"Host: shop.example.com", "X-Forwarded-For: 192.0.2.1", "X-Forwarded-Host: shop.example.com",
			"Forwarded: for=192.0.2.1", "Via: 1.1 proxy",
		} {
			if s.version != 0 {
				doors = append(doors, s.door(http.MethodGet, m.directPath(s), mustRefuse).with(header))
			}
		}
		return doors
	})
}

func (m *model) toolDoors() []modelDoor {
	return m.eachStage(func(s *modelStage) []modelDoor {
		if s.version == 0 {
			return nil
		}
		door := s.door(http.MethodPost, "/mcp", s.mcp).
			with("Content-Type: application/json").with("Accept: application/json, text/event-stream")
		door.body = fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"%s-%s","arguments":{}}}`,
			s.namespace, m.name)
		// The router's login counts as a check, for a tool that has had no other.
		if !s.tool && door.want == mustAdmit || m.closedBy == "login" && s.direct != mustRefuse {
			door.want = mayAdmit
		}
		if s.tool && (s.admin || s.routed && s.front == mustRefuse) {
			return m.withCallers(door)
		}
		return []modelDoor{door}
	})
}
