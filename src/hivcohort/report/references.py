"""The sources that the methods name, numbered as they are first cited."""

import re

# By the words that cite it in a methods paragraph.
SOURCES = {
    "Mei, Wang and Holte": (
        "Mei Y, Wang L, Holte SE. A comparison of methods for determining HIV viral set point. "
        "Statistics in Medicine. 2008;27(1):121–139."
    ),
    "when some observations are zero”": (
        "Bacchetti P, Bosch RJ, Scully EP, Deng X, Busch MP, Deeks SG, Lewin SR. Statistical "
        "analysis of single-copy assays when some observations are zero. "
        "Journal of Virus Eradication. 2019;5(3):167–173."
    ),
    "Assefa (2015)": (
        "Assefa AT. Modelling the evolution of CD4+ cell counts and hemoglobin concentration level "
        "for HIV-1 patients on antiretroviral therapy (ART) in Mildmay Uganda [master’s thesis]. "
        "Universiteit Hasselt; 2015."
    ),
    "Bell and McCaffrey": (
        "Bell RM, McCaffrey DF. Bias reduction in standard errors for linear regression with "
        "multi-stage samples. Survey Methodology. 2002;28(2):169–181."
    ),
    "Satterthwaite’s": (
        "Satterthwaite FE. An approximate distribution of estimates of variance components. "
        "Biometrics Bulletin. 1946;2(6):110–114."
    ),
    "mid-P beta product intervals": (
        "Fay MP, Brittain EH. Finite sample pointwise confidence intervals for a survival "
        "distribution with right-censored data. Statistics in Medicine. 2016;35:2726–2740."
    ),
}
CITING = re.compile("|".join(r"\s+".join(map(re.escape, words.split())) for words in SOURCES))


class References(list[str]):
    def cite(self, text: str) -> str:
        """The text with a number after each mention of a source, which joins the list."""
        return CITING.sub(self._numbered, text)

    def _numbered(self, mention: re.Match[str]) -> str:
        if (source := SOURCES[" ".join(mention[0].split())]) not in self:
            self.append(source)
        return f"{mention[0]}\N{NO-BREAK SPACE}[{self.index(source) + 1}]"
