"""Each user, given the model server's address, and the checks to make as that user."""

from collections.abc import Callable

import checks
import console_checks
import home_checks
import quota_checks
from checks import Cells, Trial
from settings import Settings, with_bare_keys, with_keys, with_saved_logins

Check = Callable[[Trial], Cells]

STAGES: list[tuple[Callable[[str], Settings], list[Check]]] = [
    (
        with_keys,
        [
            checks.loop,
            checks.hand_over,
            checks.redirect,
            checks.two_at_once,
            console_checks.ticket,
            checks.model_choice,
            checks.unchosen_provider,
            checks.rate_limit,
            quota_checks.no_credit,
            quota_checks.overloaded,
            checks.refused_key,
            home_checks.hook_script,
        ],
    ),
    (with_saved_logins, [checks.saved_login, quota_checks.stated_reset, checks.lost_refresh]),
    (with_bare_keys, [home_checks.bare_key]),
    (lambda _: Settings({}), [checks.no_login]),
]
