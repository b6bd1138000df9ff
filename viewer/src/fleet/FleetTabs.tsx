// SPDX-License-Identifier: MIT
// The top bar of the two pages that are about all sessions.
import { TopBar } from '../shell/TopBar';
import { FLEET_PAGE, serverHref, useRoute } from '../state/route';

const TITLES = { '': 'Sessions', [FLEET_PAGE]: 'Fleet' };

export function FleetTabs() {
  const { page, settings } = useRoute();
  return (
    <TopBar>
      <nav className="tabs" aria-label="Pages">
        {Object.entries(TITLES).map(([name, title]) => (
          <a
            key={name}
            href={serverHref({ page: name, where: settings.where })}
            aria-current={(page === FLEET_PAGE) === (name === FLEET_PAGE) ? 'page' : undefined}
          >
            {title}
          </a>
        ))}
      </nav>
    </TopBar>
  );
}
