// Package stack tests a project as a user deploys it: the built functions, under the template's own mappings,
// schedules and roles. The tests have the build tag services.
package stack
