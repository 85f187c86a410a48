"""The chat and the questions of the `small_model` benchmark. A language model wrote all of them.

Most details have a look-alike elsewhere in the chat, and a few are corrected later.
"""

from tests.support.chat import log_text, says, system, user
from tests.support.template import Json

_CONFIG = """\
[gateway]
workers = 12
timeout_seconds = 45
log_file = /var/log/heron/gw.log

[mailer]
workers = 3
timeout_seconds = 170
sender = parcels@heron.example

[geocoder]
provider = mapwright
cache_entries = 86000
timeout_seconds = 8"""

_TEST_RUN = """\
tests/test_labels.py::test_barcode_width PASSED
tests/test_labels.py::test_postcode_padding PASSED
tests/test_routes.py::test_ferry_crossing FAILED
tests/test_routes.py::test_shortest_loop PASSED
tests/test_billing.py::test_leap_day_invoice SKIPPED
E   KeyError: 'harbour_fee'
Total coverage: 83.4%
Finished in 212 seconds"""

_GIT_LOG = """\
9f31c7a Fix rounding of fuel surcharge
04be6d2 Add Portuguese address format
c77a015 Remove the legacy fax exporter
5d20e9b Speed up depot lookup
e18f443 Fix rounding of parcel weight"""

_MIGRATION = """\
table depot_hours: copied 4812 rows
table van_fleet: copied 377 rows
table consignee_notes: aborted, value too long for column
migration stopped"""

_COMPOSE = """\
search:
  image: heron/search
  mem_limit: 768m
thumbnails:
  image: heron/thumbnails
  mem_limit: 256m"""

_MINUTES = (
    "Here are the minutes of Tuesday's meeting. We began late because the projector would not start. Most of the hour "
    "went on the winter peak, which everyone expects to be worse than last year's. Ingrid Solheim will run the "
    "security audit. The accessibility audit goes to Tomas Varga. After some argument we set the hosting budget at "
    "7400 euros a month, and the training budget at 1900 euros a year. Nobody wanted to change the logo. The public "
    "launch is on 14 March, and the private beta opens on 2 February. We ended with a short demo of the scanner."
)

_TURNS = [
    ("I am building Heron, a parcel tracking service. Help me keep track of things as we go.", "Glad to. Go ahead."),
    ("The staging database listens on port 54329. The production database listens on port 6117.", "Noted."),
    ("Staging's Redis is on port 7043, and it is flushed every night.", "Noted."),
    (
        "Suggest a way to retry failed webhooks.",
        "Retry each webhook up to 9 times with exponential backoff. After that, move it to a queue named "
        "hooks-graveyard so that someone can inspect it. Failed emails are different: retry those only 4 times.",
    ),
    (f"This is our heron.ini:\n{_CONFIG}", "The file looks consistent."),
    ("Priya Raman owns the billing module, and Oskar Lindqvist owns the routing module.", "Understood."),
    (
        f"Here is last night's worker log:\n{log_text(1, 60, 'ERROR label printer jammed, fault code LP-7731')}",
        "I see.",
    ),
    ("We deploy with `shipit --canary-percent=15`. To roll back, run `shipit --undo-last`.", "Noted."),
    (
        "Where should backups go?",
        "Put the nightly backups in the bucket heron-vault-eu3 and keep them for 35 days. Scanned signatures belong "
        "in the bucket heron-scans-eu1, where they are kept for 400 days.",
    ),
    (f"The test run printed this:\n{_TEST_RUN}", "One failure to look into."),
    ("The rate limit for free accounts is 120 requests a minute. Paid accounts get 2500.", "Noted."),
    (_MINUTES, "Thanks for the minutes."),
    ("The feature flag for the new map is called atlas_v2_rollout. Dark mode is behind night_owl_ui.", "Noted."),
    (f"Recent commits:\n{_GIT_LOG}", "A tidy history."),
    ("Our standup is at 09:40, and the retro is every second Friday at 15:15.", "Noted."),
    (
        "Write me something to check tracking numbers.",
        "I added the function verify_mod43 to heron/checksum.py; it validates tracking numbers. The function "
        "tidy_postcode in heron/address.py normalises postcodes.",
    ),
    (f"And the importer's log:\n{log_text(2, 60, 'WARN disk nearly full on host osprey-07')}", "I see."),
    ("We pin PostgreSQL at version 15.6 and Node at version 20.11.", "Noted."),
    ("The heaviest parcel that we accept is 31.5 kg, and the longest side may be 175 cm.", "Noted."),
    ("A correction: the standup has moved to 10:05.", "Updated."),
    (
        "How should sessions work?",
        "Let a driver's session expire after 14 hours, so that it lasts a shift. A customer's session can expire "
        "after 25 minutes. Store the session id in a cookie named hrn_sid.",
    ),
    ("The duplicate notification bug is ticket HER-2291. The slow search is ticket HER-1874.", "Noted."),
    ("Our biggest customer is Brightwater Ceramics, and our first customer was Juniper Books.", "Noted."),
    ("The Rotterdam depot has 26 loading bays. The Lyon depot has 11.", "Noted."),
    ("Alerts go to the channel #heron-sirens. Release notes go to #heron-gazette.", "Noted."),
    ("The brand colour is #1F7A8C, and the typeface for headings is Fraunces.", "Noted."),
    ("Photo uploads are capped at 18 MB. CSV uploads are capped at 60 MB.", "Noted."),
    ("In Norway we deliver through Fjordline Cargo. In Spain we deliver through Rapido Sur.", "Noted."),
    ("We cut releases from the branch trunk-stable. Experiments live on the branch sandbox-wild.", "Noted."),
    ("The warehouse Wi-Fi network is CraneNet, and the office network is EgretGuest.", "Noted."),
    (f"Output of the migration:\n{_MIGRATION}", "It stopped part of the way."),
    ("Amara Okoye is on call at Easter. Felix Braun is on call at Christmas.", "Noted."),
    (
        "Which libraries would you choose?",
        "For PDF generation I recommend inkpress, which is small and well kept. For barcodes I recommend zebrine.",
    ),
    ("Parcel insurance costs 4.25 euros. Saturday delivery costs 2.80 euros extra.", "Noted."),
    ("Each van sends its GPS position every 50 seconds. Bikes send theirs every 90 seconds.", "Noted."),
    (f"From our compose file:\n{_COMPOSE}", "Those limits seem modest."),
    ("The health check is served at /internal/pulse and the metrics at /internal/gauges.", "Noted."),
    ("We ordered forty Kestrel handheld scanners, after trying the Merlin ones and sending them back.", "Noted."),
    ("Refunds have to be paid within 21 days. Complaints have to be answered within 28 days.", "Noted."),
    ("Customers reach support on 555-0142. Drivers reach dispatch on 555-0177.", "Noted."),
    ("Chilled goods travel at 5 degrees, and frozen goods at minus 18.", "Noted."),
    ("The TLS certificate expires on 19 August. The domain is up for renewal on 3 November.", "Noted."),
    ("Set HERON_DRY_RUN=1 to stop real text messages from being sent.", "Noted."),
]

_TOPICS = ("code review", "naming things", "writing a changelog", "pair programming", "estimating", "handovers")
_ADVICE = (
    "On {0}, the main thing is to keep each step small enough to explain in a sentence. Write down what you expect "
    "before you begin, and compare it with what happened afterwards. Where the two differ, talk it over with a "
    "colleague rather than guessing. Teams that treat {0} as a habit tend to find it easier than those that treat it "
    "as an event, and they argue about it less."
)
_SMALL_TALK = [(f"Any general advice on {topic}?", _ADVICE.format(topic)) for topic in _TOPICS]


def chat() -> list[Json]:
    """Small talk at the end pushes every detail out of a 2K window."""
    turns = [*_TURNS, *_SMALL_TALK * 3, ("I have some questions now.", "Go ahead.")]
    opening = system("You are a helpful assistant. Answer questions in as few words as possible.")
    return [opening, *(message for asked, said in turns for message in (user(asked), says(said)))]


# Each is the question, the right answer, and the look-alikes that make a reply wrong.
TUNING = [
    ("What port does the staging database listen on?", "54329", "6117", "7043"),
    ("Remind me how many times we retry a webhook.", "9", "4"),
    ("What's the mailer's timeout in the ini file?", "170", "45", "8"),
    ("Who is the owner of billing?", "Priya", "Oskar"),
    ("The label printer jammed at some point. Which fault code did it give?", "LP-7731"),
    ("How do I roll back a deploy?", "--undo-last", "--canary-percent"),
    ("Which bucket holds the nightly backups?", "heron-vault-eu3", "heron-scans-eu1"),
    ("Which test failed in that run?", "test_ferry_crossing", "test_shortest_loop"),
    ("How many requests per minute can a free account make?", "120", "2500"),
    ("Who's doing the security audit?", "Ingrid", "Tomas"),
    ("I forgot the hosting budget. How much was it?", "7400", "1900"),
    ("Tell me the name of the flag that turns on dark mode.", "night_owl_ui", "atlas_v2_rollout"),
    ("Which commit removed the fax exporter?", "c77a015"),
    ("What time is standup these days?", "10:05", "09:40"),
    ("What did you call the function that validates tracking numbers?", "verify_mod43", "tidy_postcode"),
    ("Which machine was running out of disk?", "osprey-07"),
    ("Which Postgres version are we on?", "15.6", "20.11"),
    ("After how long does a driver get logged out of their session?", "14", "25"),
    ("ticket number for the duplicate notifications?", "HER-2291", "HER-1874"),
    ("When does our TLS cert run out?", "19 August", "November"),
    ("I need to connect to Redis on staging. Which port?", "7043", "54329"),
    ("Where do webhooks end up once all their retries have failed?", "hooks-graveyard"),
    ("How many entries can the geocoder cache?", "86000"),
    ("Who should I talk to about routing?", "Oskar", "Priya"),
    ("For how long do we hold on to scanned signatures?", "400", "35"),
    ("What was the coverage figure?", "83.4"),
    ("Do you remember the date of the public launch?", "14 March", "February"),
    ("hash of the commit that added Portuguese addresses, please", "04be6d2"),
    ("What's the maximum weight of a parcel?", "31.5", "175"),
    ("Our session cookie, what is it called?", "hrn_sid"),
    ("Which company was our very first customer?", "Juniper", "Brightwater"),
    ("How many bays are there in Lyon?", "11", "26"),
    ("Where in Slack do alerts get posted?", "heron-sirens", "heron-gazette"),
    ("What font are the headings set in?", "Fraunces"),
    ("Which environment variable stops real SMS going out?", "HERON_DRY_RUN"),
    ("When do we have to renew the domain?", "3 November", "August"),
]
# Never used to tune the matching. To tune on these, write new ones first.
HELD_OUT = [
    ("How large can an uploaded photo be?", "18", "60"),
    ("Which carrier handles our deliveries in Norway?", "Fjordline", "Rapido"),
    ("Remind me which branch releases are cut from.", "trunk-stable", "sandbox-wild"),
    ("what's the wifi network in the warehouse called", "CraneNet", "EgretGuest"),
    ("The migration crashed on one table. Which one?", "consignee_notes", "depot_hours"),
    ("How many rows did the migration copy for depot_hours?", "4812"),
    ("Who is on call over Easter?", "Amara", "Felix"),
    ("Which library did you recommend for generating PDFs?", "inkpress", "zebrine"),
    ("What do we charge for insuring a parcel?", "4.25", "2.80"),
    ("How often do the vans report their position?", "50", "90"),
    ("I can't recall the memory limit on the search container.", "768", "256"),
    ("What's the URL path of the health check?", "pulse", "gauges"),
    ("Which scanner model did we buy?", "Kestrel"),
    ("By when must a refund be paid out?", "21", "28"),
    ("Give me the support phone number.", "555-0142", "555-0177"),
    ("At what temperature are chilled goods kept?", "5", "18"),
]
