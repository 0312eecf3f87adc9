# `snakemake --cores 2` runs the demo. For a study of your own, add `--config study=FILE`.


include: "workflow/Snakefile"


rule default:
    default_target: True
    input:
        rules.all.input,
