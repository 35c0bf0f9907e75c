settings_page_dep = declare_dependency(
  compile_args: '-DSETTINGS_PAGE="@0@"'.format(meson.project_source_root() / 'docs/settings.md'),
)

test_programs += {
  'settings': {
    'sources': files('parsing_test.cc', 'settings_test.cc'),
    'dependencies': [core_dep, support_dep, settings_page_dep],
  },
}
