package registry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/schemas"
)

// config is what is read. What is set has another name for the level.
type config struct {
	Level     schemas.Level `json:"compatibilityLevel,omitempty"`
	Normalize bool          `json:"normalize,omitempty"`
}

type configUpdate struct {
	Level     schemas.Level `json:"compatibility,omitempty"`
	Normalize *bool         `json:"normalize,omitempty"`
}

type mode struct {
	Mode schemas.Mode `json:"mode"`
}

// visible returns the settings that a read shows: a subject's own, unless it asks for more.
func (c *call) visible() (schemas.Settings, error) {
	state, err := c.current(c.ctx)
	if c.subject == schemas.Global || c.flag("defaultToGlobal") {
		return state.Effective(c.subject), err
	}
	return state.Own(c.subject), err
}

// adjust commits what edit does to the subject's own settings, and returns those that held before.
func (c *call) adjust(edit func(schemas.State, *schemas.Settings) error) (schemas.Settings, error) {
	return commit(c.ctx, c.Registry, c.subject, func(state schemas.State) (schemas.Settings, *schemas.Change, error) {
		own := state.Own(c.subject)
		if err := edit(state, &own); err != nil || own == state.Own(c.subject) {
			return state.Effective(c.subject), nil, err
		}
		return state.Effective(c.subject), &schemas.Change{Configure: &own}, nil
	})
}

func (c *call) mayConfigure() error { return c.authorize(kmsg.ACLOperationAlterConfigs, c.subject) }

func (c *call) config() (config, error) {
	settings, err := c.visible()
	if err == nil && settings.Level == "" && !settings.Normalize {
		err = schemas.LevelNotSet.Errorf("Subject '%s' does not have subject-level compatibility configured.", c.subject)
	}
	return config{settings.Level, settings.Normalize}, err
}

func (c *call) setConfig() (configUpdate, error) {
	if err := c.mayConfigure(); err != nil {
		return configUpdate{}, err
	}
	body, err := readBody[struct {
		configUpdate
		Alias            unused `json:"alias"`
		Group            unused `json:"compatibilityGroup"`
		DefaultMetadata  unused `json:"defaultMetadata"`
		OverrideMetadata unused `json:"overrideMetadata"`
		DefaultRules     unused `json:"defaultRuleSet"`
		OverrideRules    unused `json:"overrideRuleSet"`
	}](c)
	update := configUpdate{schemas.Level(strings.ToUpper(string(body.Level))), body.Normalize}
	switch {
	case err != nil:
		return update, err
	case cmp.Or(body.Alias, body.Group, body.DefaultMetadata, body.OverrideMetadata, body.DefaultRules, body.OverrideRules).filled:
		return update, schemas.NotPermitted.Errorf("Aliases, compatibility groups, metadata and rule sets are not supported.")
	case !slices.Contains(schemas.Levels, update.Level) && (update.Level != "" || update.Normalize == nil):
		return update, schemas.InvalidLevel.Errorf(`Invalid compatibility level %.40q: "compatibility" is one of %v.`, body.Level, schemas.Levels)
	}
	_, err = c.adjust(func(state schemas.State, own *schemas.Settings) error {
		if own.Level = cmp.Or(update.Level, own.Level); update.Normalize != nil {
			own.Normalize = *update.Normalize
		}
		return state.Writable(c.subject)
	})
	return update, err
}

func (c *call) resetConfig() (config, error) {
	if err := c.mayConfigure(); err != nil {
		return config{}, err
	}
	before, err := c.adjust(func(state schemas.State, own *schemas.Settings) error {
		if own.Level == "" && !own.Normalize && c.subject != schemas.Global {
			return schemas.SubjectNotFound.Errorf("Subject '%s' not found among those with a compatibility of their own.", c.subject)
		}
		own.Level, own.Normalize = "", false
		return state.Writable(c.subject)
	})
	return config{before.Level, before.Normalize}, err
}

func (c *call) mode() (mode, error) {
	settings, err := c.visible()
	if err == nil && settings.Mode == "" {
		err = schemas.ModeNotSet.Errorf("Subject '%s' does not have subject-level mode configured.", c.subject)
	}
	return mode{settings.Mode}, err
}

func (c *call) setMode() (mode, error) {
	if err := c.mayConfigure(); err != nil {
		return mode{}, err
	}
	update, err := readBody[mode](c)
	if update.Mode = schemas.Mode(strings.ToUpper(string(update.Mode))); err != nil {
		return update, err
	} else if !slices.Contains(schemas.Modes, update.Mode) {
		return update, schemas.InvalidMode.Errorf(`Invalid mode %.40q: "mode" is one of %v.`, update.Mode, schemas.Modes)
	}
	_, err = c.adjust(func(state schemas.State, own *schemas.Settings) error {
		begins := update.Mode == schemas.Import && state.Effective(c.subject).Mode != schemas.Import
		if own.Mode = update.Mode; begins && !c.flag("force") && slices.ContainsFunc(state.Subjects, func(subject *schemas.Subject) bool {
			return (c.subject == schemas.Global || c.subject == subject.Name) && len(subject.Listed(false)) > 0
		}) {
			return schemas.NotPermitted.Errorf("Cannot import, since there are already versions. Add force=true to import beside them.")
		}
		return nil
	})
	return update, err
}

func (c *call) resetMode() (mode, error) {
	if err := c.mayConfigure(); err != nil {
		return mode{}, err
	}
	before, err := c.adjust(func(_ schemas.State, own *schemas.Settings) error {
		if own.Mode == "" && c.subject != schemas.Global {
			return schemas.SubjectNotFound.Errorf("Subject '%s' not found among those with a mode of their own.", c.subject)
		}
		own.Mode = ""
		return nil
	})
	return mode{before.Mode}, err
}
