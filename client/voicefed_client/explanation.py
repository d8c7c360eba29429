"""A proposal in plain words, for the person who decides on it."""

from voicefed.disclosure.rules import Disclosure
from voicefed.federation.consent import Proposal
from voicefed.manifest.problems import printable
from voicefed.study import Study, network_rounds
from voicefed_client.approvals import SHORT, Review

SPECIAL_NOTE = "Take special note"


def explain(review: Review, disclosure: Disclosure) -> str:
    proposal, study = review.proposal, review.proposal.study
    sections = {
        "Runs on offer": [
            f"Run {number}: {verdict.consent} ({verdict.reason})."
            for number, verdict in review.runs.items()
        ],
        "Who takes part (compare each key's fingerprint with that site, by telephone)": [
            f"{peer.fingerprint}  {peer.name}" for peer in proposal.roster
        ],
        "What it uses": _uses(study, review.speakers),
        "What leaves this site": _leaves(study, disclosure),
        "What stays": ["Recordings and their features, file names, and speaker and visit ids."],
        SPECIAL_NOTE: [
            *exposures(proposal),
            *map(str, review.cautions),
            *(f"{name} had another key in an earlier run." for name in review.new_keys),
        ],
    }
    lines = [f'Study {review.hash[:SHORT]} "{study.name}": {review.decision}']
    for title, items in sections.items():
        if items:
            lines += [f"  {title}:", *(f"    {item}" for item in items)]
    return "\n".join(map(printable, lines))


def exposures(proposal: Proposal) -> list[str]:
    """The ways in which this site's own part could be told from the totals."""
    study, found = proposal.study, []
    if len(proposal.roster) == 2:
        found.append(
            "Only two sites take part, so each can infer the other's part of every total by "
            "subtracting its own."
        )
    if (quorum := study.training.quorum) is not None:
        found.append(
            f"A round of network training may go on with a quorum of {quorum} sites. Its total "
            "then hides this site among fewer others, the report says who missed it, and comparing "
            "rounds with and without a site gives an estimate of that site's weight changes."
        )
        if quorum == 2 < len(proposal.roster):
            found.append("In a round of two sites, each can infer the other's part.")
    if study.evaluation.leave_one_site_out:
        found.append(
            "Leave-one-site-out validation exposes this site's own sums to the coordinator, by "
            "subtraction: its exact counts, feature moments and score histograms."
        )
    return found


def _uses(study: Study, speakers: int | None) -> list[str]:
    rules = study.inclusion
    limits = [
        f"{' and '.join(rules.tasks)} recordings",
        rules.min_age is not None and f"from age {rules.min_age:g}",
        rules.max_age is not None and f"up to age {rules.max_age:g}",
        rules.min_duration and f"of at least {rules.min_duration:g} s",
        study.features.band and f"with a band of {study.features.band} Hz",
    ]
    who = "This site's" if speakers is None else f"Up to {speakers:,} speakers of this site:"
    uses = [
        f"{who} {', '.join(str(limit) for limit in limits if limit)}.",
        "Their label (healthy or pathological), age and sex.",
    ]
    if study.diagnoses:
        uses.append(f"These diagnoses: {', '.join(study.diagnoses)}.")
    if study.features.encoder != "none":
        uses.append(f"The weights of the encoder {study.features.encoder}, from the coordinator.")
    return uses


def _leaves(study: Study, disclosure: Disclosure) -> list[str]:
    rounds = sum(network_rounds(study).values())
    changes = f"weight changes from up to {rounds} rounds of training; " if rounds else ""
    statistics = [
        "  for cohort statistics, sums and histograms of each speaker's pitch, voicing and jitter,",
        "  by task and diagnosis;",
    ]
    return [
        "Masked, so that the coordinator reads only the total of all sites:",
        "  counts by label, diagnosis, task, age and sex; sums of acoustic features;",
        *(statistics if study.evaluation.cohort_statistics else []),
        f"  gradients; {changes}histograms of scores.",
        f"Under this site's name: its own accuracy and counts, with {disclosure.hide_up_to} or "
        f"fewer speakers hidden and the rest rounded to {disclosure.round_to};",
        "  its decisions; and an error code if it fails.",
        "The totals and the finished model, which every site gets, still carry information.",
    ]
